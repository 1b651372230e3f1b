"""Draw a model's problems, solve them and average: for `simulate` and the pipeline's sweeps."""

from spectrisk.simulation.curves import Quantities, Simulation, simulate

__all__ = ["Quantities", "Simulation", "simulate"]
