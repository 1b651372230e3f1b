"""What experiments share: settings, random streams, claims, and sweeps of the theory."""
