"""Exporting a model for programs that have neither torch nor Clozelab."""
