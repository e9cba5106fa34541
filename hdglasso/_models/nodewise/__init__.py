"""What the Ising and the mixed model share: each is a likelihood regression of every variable on the others."""
