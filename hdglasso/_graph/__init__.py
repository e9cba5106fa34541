"""Graphs as arrays of edges, and what is measured on them."""
