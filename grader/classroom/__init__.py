"""The instructor's jobs. They write files, and return data."""
