"""Any number of labels for each text or pair of texts."""

from core.data.forms.label_sets import LABEL_SETS
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="multilabel",
    title="Several labels",
    about="Any number of labels for each text or pair of texts, or none.",
    form=LABEL_SETS,
    kinds=tuple(Kind),
    head=Head.CLASSIFIER,
    sample=("My new card has not arrived, and I need to change my PIN.", ""),
    steps_a_label=24,
    pipeline="text-classification",
    loader="AutoModelForSequenceClassification",
    implementation="core.tasks.multilabel.task:MultiLabel",
)
