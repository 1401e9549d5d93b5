"""Clozelab's window and command line. Its Python names are internal."""
