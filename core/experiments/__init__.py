"""Transfer experiments, as sets of ordinary runs."""
