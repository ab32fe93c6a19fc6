"""Handing katas out to a class, and grading what comes back."""
