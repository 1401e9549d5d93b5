"""Tokenizers, and the mapping between tokens and characters."""
