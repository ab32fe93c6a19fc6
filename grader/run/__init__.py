"""Running tests in a worker process. Jobs go in, observations come out; no verdicts."""
