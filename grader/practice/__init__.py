"""The learner's jobs. They return data."""
