"""Controls that choose a model, a file or a run's settings."""
