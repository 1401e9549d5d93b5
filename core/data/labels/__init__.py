"""Class labels and tags: their spellings, and what may be wrong with them."""
