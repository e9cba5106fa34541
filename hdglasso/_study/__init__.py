"""What follows a fit: resampling, tests of edges, and a whole study with its report."""
