"""Models as data: what the config and the command line turn into library objects."""
