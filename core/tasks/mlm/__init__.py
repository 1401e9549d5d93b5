"""Masked language modelling on the user's own text."""

from core.data.forms.plain import PLAIN
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="mlm",
    title="Masked language model",
    about="Go on filling masks, in your own text.",
    form=PLAIN,
    kinds=(Kind.ENCODER,),
    head=Head.VOCABULARY,
    max_length=128,
    long_texts="stream",
    predicted_share=0.15,
    pipeline="fill-mask",
    loader="AutoModelForMaskedLM",
    implementation="core.tasks.mlm.task:MaskedTokens",
)
