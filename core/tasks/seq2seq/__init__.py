"""A target text for each text."""

from core.data.forms.texts import TEXTS
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="seq2seq",
    title="Text to text",
    about="A target text for each text: a translation, a summary, or a label in words.",
    form=TEXTS,
    kinds=(Kind.ENCODER_DECODER, Kind.DECODER),
    head=Head.VOCABULARY,
    model="t5-small",
    rate_factor=3,
    validation_cost=4,
    settings=("prefix",),
    pipeline="text-generation",
    loader="AutoModelForSeq2SeqLM",
    implementation="core.tasks.seq2seq.task:Seq2Seq",
)
