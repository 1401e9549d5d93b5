"""From rows to examples. Each form of data is one object, which a task names."""
