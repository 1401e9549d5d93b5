"""The architectures, and finding, loading and saving their checkpoints."""
