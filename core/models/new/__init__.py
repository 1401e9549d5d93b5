"""A new model's size and first weights."""
