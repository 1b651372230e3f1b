"""VAMP against its state evolution, iteration by iteration, and the law of its messages."""
