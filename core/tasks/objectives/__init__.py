"""The five pre-training objectives: how each turns a passage into an exercise, and its loss."""
