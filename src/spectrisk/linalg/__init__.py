"""A data set as the methods see it, and its decomposition."""
