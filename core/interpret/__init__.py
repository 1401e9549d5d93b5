"""Looking inside a model: its shape, attention, hidden states, and which words mattered."""
