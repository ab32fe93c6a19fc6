"""Putting marks into an LMS's or nbgrader's gradebook."""
