"""The queue of training runs, and their live curves."""
