"""What each task is, in terms that need no torch."""

from dataclasses import dataclass
from pathlib import Path

from core.data.examples import Form
from core.models.config import Head, Kind
from core.models.sources.catalogue import Need

_EITHER = (Kind.ENCODER, Kind.DECODER)


@dataclass(frozen=True)
class TaskSpec:
    name: str
    title: str
    about: str
    form: Form
    kinds: tuple[Kind, ...]
    head: Head
    model: str  # a good one to start from
    max_length: int = 256
    rate_factor: float = 1.0  # on the learning rate that suits the model's size
    validation_cost: float = 1.0  # against one forward pass

    @property
    def base_need(self) -> Need:
        return Need(self.kinds, self.head if self.head is Head.VOCABULARY else None)

    @property
    def trained_need(self) -> Need:
        return Need(self.kinds, self.head)


_SMALL = "distilbert-base-uncased"
TASKS = {
    spec.name: spec
    for spec in (
        TaskSpec(
            "classification",
            "Classification",
            "A class for each text or pair of texts.",
            "classes",
            _EITHER,
            Head.CLASSIFIER,
            _SMALL,
        ),
        TaskSpec(
            "regression",
            "Regression",
            "A number for each text or pair of texts.",
            "numbers",
            _EITHER,
            Head.CLASSIFIER,
            _SMALL,
        ),
        TaskSpec(
            "tagging",
            "Tagging",
            "A tag for each word: entities, or parts of speech.",
            "tags",
            (Kind.ENCODER,),
            Head.TAGGER,
            _SMALL,
        ),
        TaskSpec(
            "qa",
            "Question answering",
            "The span of a context that answers a question.",
            "answers",
            (Kind.ENCODER,),
            Head.SPAN,
            _SMALL,
            384,
        ),
        TaskSpec(
            "seq2seq",
            "Text to text",
            "A target text for each text: a translation, a summary, or a label in words.",
            "texts",
            (Kind.ENCODER_DECODER,),
            Head.VOCABULARY,
            "t5-small",
            rate_factor=3,
            validation_cost=4,
        ),
        TaskSpec(
            "mlm",
            "Masked language model",
            "Go on filling masks, in your own text.",
            "plain",
            (Kind.ENCODER,),
            Head.VOCABULARY,
            _SMALL,
            128,
        ),
        TaskSpec(
            "causal",
            "Causal language model",
            "Go on predicting the next token of your own text.",
            "plain",
            (Kind.DECODER,),
            Head.VOCABULARY,
            "distilgpt2",
            128,
        ),
    )
}

_METRIC_TITLES = {"f1": "F1", "bleu": "BLEU", "chrf": "chrF"}
_METRIC_TITLES |= {"mlm_loss": "MLM loss", "nsp_loss": "NSP loss", "nsp_accuracy": "NSP accuracy"}
_SHARES = ("accuracy", "f1", "precision", "recall", "exact_match", "rouge1", "rouge2", "rougeL")


def task_folder(checkpoint: Path, number: int) -> Path:
    """Where a multi-task checkpoint has the model of a task, from 0."""
    return checkpoint / f"task-{number + 1}" if number else checkpoint


def metric_title(name: str) -> str:
    return _METRIC_TITLES.get(name) or (
        f"ROUGE-{name[5:]}" if name.startswith("rouge") else name.replace("_", " ").capitalize()
    )


def metric_scale(name: str) -> int:
    """Shares are shown in percent."""
    return 100 if name.endswith(_SHARES) else 1


def metric_text(name: str, value: float) -> str:
    figure = (
        f"{value:.1%}" if name.endswith(_SHARES) else f"{value:.3f}" if abs(value) <= 1 else f"{value:,.1f}"
    )
    return f"{metric_title(name)} {figure}"
