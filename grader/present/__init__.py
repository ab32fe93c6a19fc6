"""Findings and results as words: for a terminal, pages, notebooks, Gradescope and JSON."""
