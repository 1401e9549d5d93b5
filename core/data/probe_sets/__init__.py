"""Test sets for a language model: minimal pairs, cloze items and plain sentences."""
