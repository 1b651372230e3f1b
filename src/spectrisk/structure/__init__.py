"""What a fit knows of its data beyond X and y: the rows' structure, and the target's family."""
