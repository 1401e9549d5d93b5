"""Asking a model about a text: what fills a mask, and why."""
