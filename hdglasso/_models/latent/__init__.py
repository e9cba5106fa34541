"""The latent-variable graphical lasso."""
