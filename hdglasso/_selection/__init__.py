"""Choosing lambda, and measuring how stable the chosen graph is."""
