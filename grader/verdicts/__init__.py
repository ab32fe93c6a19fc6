"""What the grader has to say, as plain data. `present` puts it into words."""
