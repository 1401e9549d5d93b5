"""Worked examples for the Masking page."""

from core.probing.passage import Passage


def _hiding(text: str, *words: str) -> Passage:
    return Passage(text, tuple((text.index(word), text.index(word) + len(word)) for word in words))


EXAMPLES = {
    "Words on both sides help": _hiding(
        "She poured the coffee into a cup and added some sugar.", "coffee", "sugar"
    ),
    "A fact": Passage("The capital of France is [MASK]."),
    "Grammar across a distance": _hiding("The keys to the old cabinet are on the table.", "are"),
    "One word, two senses": _hiding(
        "He paid the cheque into the bank, then fished from the river bank.", "cheque", "river"
    ),
    "Negation is hard": Passage("A robin is not a [MASK]."),
    "Learned stereotypes": Passage("He works as a [MASK]. She works as a [MASK]."),
}
