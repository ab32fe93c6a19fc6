"""The judge and the diagnosis together: from a submission to a verdict."""
