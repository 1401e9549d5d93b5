"""Scores whole test sets: minimal pairs, cloze items and plain sentences."""
