"""Both errors against the sample size, beside the theorem's rates."""
