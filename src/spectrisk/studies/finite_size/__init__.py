"""How fast simulation approaches the formula as N grows, at the double-descent peak too."""
