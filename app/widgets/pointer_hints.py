"""Sentences that say what to click or point at. They help on the screen, and mean nothing on paper."""

_HINTS = set[str]()


def pointer_hint(sentence: str) -> str:
    """Marks the sentence, for a label that ends with it."""
    _HINTS.add(sentence)
    return sentence


def without_hint(text: str) -> str:
    return next((text.removesuffix(each) for each in _HINTS if text.endswith(each)), text).rstrip()
