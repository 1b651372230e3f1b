"""Figure 2: when Oracle-VAMP converges, and that the formula holds where it does not."""
