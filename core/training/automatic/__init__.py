"""Automatic: Clozelab chooses the models, compares them by cross-validation, and keeps the best."""
