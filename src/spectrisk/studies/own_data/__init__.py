"""ReplicaRegressor on planted signals: its error estimate, its intervals and its choice."""
