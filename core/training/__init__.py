"""The one training loop, and the jobs that set it up."""
