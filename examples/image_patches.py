"""
Atoms for image patches
=======================

Learns atoms for 8 x 8 patches of a photograph that scikit-learn ships.
"""

import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from hdglasso.coding import sparse_coding

image = load_sample_image("china.jpg").mean(axis=2) / 255
patches = extract_patches_2d(image, (8, 8), max_patches=6000, random_state=0).reshape(-1, 64)
patches -= patches.mean(axis=1, keepdims=True)
train, test = np.split(patches, [5000])

# A larger penalty than the default gives fewer atoms to each patch.
fit = sparse_coding(train, n_atoms=100, lam=0.003, tol=1e-4, seed=0)
codes = fit.encode(test)
explained = 1 - ((test - codes @ fit.dictionary) ** 2).sum() / (test**2).sum()
print(fit)
print(f"New patches: {np.count_nonzero(codes) / len(codes):.1f} atoms each explain {explained:.0%} of the variance")
fit.plot().savefig("atoms.png", dpi=100)
