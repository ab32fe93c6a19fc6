"""The payoff of each kata, run by `kata demo`."""
