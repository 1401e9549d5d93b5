"""A tag for each word."""

from core.data.forms.tags import TAGS
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="tagging",
    title="Tagging",
    about="A tag for each word: entities, or parts of speech.",
    form=TAGS,
    kinds=(Kind.ENCODER,),
    head=Head.TAGGER,
    settings=("class_weights",),
    long_texts="divided",
    sample=("Ada Lovelace met Charles Babbage in London.", ""),
    pipeline="token-classification",
    loader="AutoModelForTokenClassification",
    implementation="core.tasks.tagging.task:Tagging",
)
