#!/usr/bin/env bash
set -euo pipefail

# The program lives outside source/, which is closed to the students' code.
mkdir -p /opt/katas
cp -r "$(dirname "$0")/program/." /opt/katas
apt-get update
apt-get install -y python3 python3-pip python3-venv libseccomp2

python=python3
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    # Ubuntu 22.04 comes with Python 3.10.
    python3 -m venv /opt/uv
    /opt/uv/bin/pip install uv
    export UV_PYTHON_INSTALL_DIR=/opt/python
    /opt/uv/bin/uv python install 3.12
    python=$(/opt/uv/bin/uv python find 3.12)
fi
"$python" /opt/katas/scripts/bootstrap.py core
