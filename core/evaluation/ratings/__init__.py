"""Texts and people's ratings of them: reading them in, hiding their authors, and storing them."""
