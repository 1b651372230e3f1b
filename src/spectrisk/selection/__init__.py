"""Choosing how much to regularize: folds, held-out errors, and the choices made from them."""
