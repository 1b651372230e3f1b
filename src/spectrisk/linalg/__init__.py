"""The weighted, centred and scaled design matrix, and its decompositions."""
