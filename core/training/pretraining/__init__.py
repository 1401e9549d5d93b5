"""Pre-training: its runs, and the jobs that show its objectives, its cost and what it has learned."""
