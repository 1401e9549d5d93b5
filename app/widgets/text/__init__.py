"""Widgets that edit or show a text and its tokens."""
