"""The rules for choosing λ, side by side against the oracle in both norms."""
