"""A regression on a raw table: encoding its columns, fitting, reporting, saving and applying."""
