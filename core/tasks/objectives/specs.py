"""What each objective is, in terms that need no torch."""

from dataclasses import dataclass

from core.models.config import Head, Kind
from core.models.sources.catalogue import Need


@dataclass(frozen=True)
class ObjectiveSpec:
    name: str
    title: str
    about: str
    kind: Kind
    heads: tuple[Head, ...] = (Head.VOCABULARY,)
    settings: tuple[str, ...] = ("rate", "shares")  # the fields of Corruption that it uses

    @property
    def need(self) -> Need:
        """What a model must have, to continue pre-training with this objective."""
        return Need((self.kind,), Head.NEXT_SENTENCE if Head.NEXT_SENTENCE in self.heads else Head.VOCABULARY)


OBJECTIVES = {
    spec.name: spec
    for spec in (
        ObjectiveSpec(
            "bert",
            "BERT",
            "Predict the chosen tokens, and whether B follows A. Ten masks are reused.",
            Kind.ENCODER,
            (Head.VOCABULARY, Head.NEXT_SENTENCE),
        ),
        ObjectiveSpec(
            "roberta",
            "RoBERTa",
            "Predict the chosen tokens. No pairs, and new masks each time.",
            Kind.ENCODER,
        ),
        ObjectiveSpec(
            "spanbert",
            "SpanBERT",
            "Predict spans of whole words, and again from the two tokens around each.",
            Kind.ENCODER,
            (Head.VOCABULARY, Head.BOUNDARY),
            ("rate", "shares", "span"),
        ),
        ObjectiveSpec(
            "causal",
            "Causal (GPT)",
            "Predict every next token from those before it.",
            Kind.DECODER,
            settings=(),
        ),
        ObjectiveSpec(
            "t5",
            "T5",
            "A sentinel stands for each dropped span, and a decoder writes the spans.",
            Kind.ENCODER_DECODER,
            settings=("rate", "span"),
        ),
    )
}
