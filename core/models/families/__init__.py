"""One file for each family of models: its settings, its body, its heads and its key table."""
