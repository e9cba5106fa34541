"""Graphs of Gaussian, categorical and count variables together."""
