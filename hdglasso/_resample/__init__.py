"""Fitting again on other rows: one engine, and its plans for drawing the rows."""
