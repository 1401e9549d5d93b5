"""Clozelab's engine. It knows nothing of Qt, and its Python names are internal."""

__version__ = "0.2.0"
