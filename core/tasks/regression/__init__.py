"""A number for each text or pair of texts."""

from core.data.forms.numbers import NUMBERS
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="regression",
    title="Regression",
    about="A number for each text or pair of texts.",
    form=NUMBERS,
    kinds=tuple(Kind),
    head=Head.CLASSIFIER,
    sample=("A man is playing a guitar.", "Someone plays an instrument."),
    pipeline="text-classification",
    loader="AutoModelForSequenceClassification",
    implementation="core.tasks.regression.task:Regression",
)
