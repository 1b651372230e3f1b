"""scikit-learn estimators that choose their own regularization."""
