FROM python:3.13-slim-bookworm

# Confined grading needs libseccomp2, and sudo hands the volume for .venv to the user.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git libseccomp2 make sudo \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --shell /bin/bash --uid 1000 learner \
    && echo "learner ALL=(root) NOPASSWD: ALL" > /etc/sudoers.d/learner \
    && chmod 0440 /etc/sudoers.d/learner

USER 1000
