"""The graphical VAR: what predicts what from one occasion to the next, and what goes together within one."""
