"""What is wrong in the open file: suspect labels, near-duplicates and leaks, and a map."""
