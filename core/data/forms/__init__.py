"""From rows to examples. Each form of data is one object, listed in `reading.FORMS`."""
