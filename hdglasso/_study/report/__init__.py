"""A whole study as one HTML page, with a methods paragraph."""
