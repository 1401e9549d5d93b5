"""Jobs about tokenizers alone. None of them needs torch or a model's weights."""
