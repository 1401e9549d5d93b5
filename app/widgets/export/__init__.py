"""A view as a picture, or as a command or Python code."""
