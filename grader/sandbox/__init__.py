"""Confining a worker, and finding out whether this machine can."""
