"""The five pre-training objectives: how each turns a passage into an example, and its loss."""
