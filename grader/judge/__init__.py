"""From observations to a verdict: compare, diagnose, score. Needs no torch."""
