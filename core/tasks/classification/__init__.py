"""A class for each text or pair of texts."""

from core.data.forms.classes import CLASSES
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="classification",
    title="Classification",
    about="A class for each text or pair of texts.",
    form=CLASSES,
    kinds=tuple(Kind),
    head=Head.CLASSIFIER,
    steps_a_label=8,
    settings=("class_weights",),
    pipeline="text-classification",
    loader="AutoModelForSequenceClassification",
    implementation="core.tasks.classification.task:Classification",
)
