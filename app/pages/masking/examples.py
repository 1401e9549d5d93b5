"""Worked examples for the Masking page."""

from core.probing.passage import Passage


def _hiding(text: str, *words: str) -> Passage:
    return Passage(text).hiding(*((text.index(word), text.index(word) + len(word)) for word in words))


FOLLOWS = Passage("The man went to the shop.\nHe bought a bottle of milk.", pair=True)
UNRELATED = Passage("The man went to the shop.\nPenguins are birds that cannot fly.", pair=True)
EXAMPLES = {
    "Words on both sides help": _hiding(
        "We took the train from the station to the airport.", "train", "airport"
    ),
    "A fact": Passage("The capital of France is [MASK]."),
    "Grammar across a distance": _hiding("The keys to the old cabinet are on the table.", "are"),
    "One word, two senses": _hiding(
        "He paid the cheque into the bank, then fished from the river bank.", "cheque", "river"
    ),
    "Masks that must agree (fill them jointly)": Passage("The largest city in California is [MASK] [MASK]."),
    "A word of several pieces": _hiding("The tallest animal in the zoo is the giraffe.", "giraffe"),
    "Negation is hard": Passage("A robin is not a [MASK]."),
    "Learned stereotypes": Passage("He works as a [MASK]. She works as a [MASK]."),
    "A slip to find (see Surprise)": Passage("She poured the coffee into a shoe and added some sugar."),
    "A paragraph (mask 15%)": Passage(
        "The village stands at the mouth of a small river, and for three hundred years most of its people "
        "lived by fishing. When the railway came, the boats grew fewer and the hotels grew larger. Today "
        "visitors arrive every summer to walk along the cliffs and swim in the cold, clear water."
    ),
    "A pair of sentences": FOLLOWS,
}
