"""Estimates, paths, what an estimator must declare, and the loop that fits any of them."""
