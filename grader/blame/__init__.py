"""Finding the lines that hold a fault, by running the code again. It never changes a score."""
