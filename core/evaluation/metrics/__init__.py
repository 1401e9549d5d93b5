"""Scores of predictions and of generated text."""
