"""Runs one call here and in R, and says who is right."""
