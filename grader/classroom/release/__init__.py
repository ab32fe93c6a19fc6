"""Writing an assignment out, with no answers in it."""
