"""Plots, heat maps and bars."""
