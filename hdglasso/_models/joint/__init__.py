"""The joint graphical lasso."""
