"""All that runs beside the learner's code. This is the only package that imports torch."""
