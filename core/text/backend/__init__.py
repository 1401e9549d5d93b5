"""The only code that calls the `tokenizers` library."""
