"""Faster subclasses of the plain modules, which give the same answers and are swapped in from outside."""
