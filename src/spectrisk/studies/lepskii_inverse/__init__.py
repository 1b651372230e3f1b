"""Numerical differentiation as inverse learning, and the two quantities that it estimates."""
