"""Jobs that look inside a model: its shape, its input, its attention and its word vectors."""
