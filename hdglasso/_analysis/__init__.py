"""What follows a fit, and data to try it on."""
