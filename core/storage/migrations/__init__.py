"""Brings what an earlier release stored up to date, as it is loaded. No other code knows the old forms."""
