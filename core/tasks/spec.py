"""What a task is, in terms that need no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from core.data.forms.form import DataForm
from core.models.config import Head, Kind
from core.models.sources.catalogue import Need


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    name: str
    title: str
    about: str
    form: DataForm
    kinds: tuple[Kind, ...]
    head: Head
    implementation: str  # where its `Task` is, as module:class. That needs torch, so it is imported on use.
    pipeline: str  # the Hub's name for the task
    loader: str  # the class of `transformers` that loads a trained model
    model: str = "distilbert-base-uncased"  # a good one to start from
    sample: tuple[str, str] = ("We missed the last ferry and had to find a hostel by the harbour.", "")
    settings: tuple[str, ...] = ()  # the fields of Recipe that only some tasks use
    max_length: int = 256
    # A longer text is cut, divided between words, read in overlapping windows, or all run together in blocks.
    long_texts: Literal["cut", "divided", "windows", "stream"] = "cut"
    rate_factor: float = 1.0  # on the learning rate that suits the model's size
    steps_a_label: int = 0  # the fewest steps in which a new head learns, for each of its labels
    validation_cost: float = 1.0  # against one forward pass
    predicted_share: float = 0.0  # of the input's tokens, which the vocabulary head scores

    @property
    def base_need(self) -> Need:
        return Need(self.kinds, self.head, trainable=self.head is not Head.VOCABULARY)

    @property
    def trained_need(self) -> Need:
        return Need(self.kinds, self.head)


_METRIC_TITLES = {"micro_f1": "Micro F1", "macro_f1": "Macro F1", "f1": "F1", "bleu": "BLEU", "chrf": "chrF"}
_METRIC_TITLES |= {"mlm_loss": "MLM loss", "nsp_loss": "NSP loss", "nsp_accuracy": "NSP accuracy"}
_SHARES = ("accuracy", "f1", "precision", "recall", "exact_match", "agreement", "rouge1", "rouge2", "rougeL")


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


def metric_figure(name: str, value: float) -> str:
    return (
        f"{value:.1%}" if name.endswith(_SHARES) else f"{value:.3f}" if abs(value) <= 1 else f"{value:,.1f}"
    )


def agreement_figure(value: float, *, is_number: bool) -> str:
    """For numbers, two models' agreement is a correlation."""
    return f"r = {value:.3f}" if is_number else f"{value:.1%}"


def metric_text(name: str, value: float) -> str:
    return f"{metric_title(name)} {metric_figure(name, value)}"
