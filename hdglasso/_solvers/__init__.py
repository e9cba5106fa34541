"""The Python side of the kernels: which route a problem takes, and what to do when it fails."""
