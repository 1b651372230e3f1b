"""Draw a model's problems, solve them and average: for `simulate` and the pipeline's sweeps."""
