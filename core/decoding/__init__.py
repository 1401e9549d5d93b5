"""Decoding strategies, advanced together as one batch."""
