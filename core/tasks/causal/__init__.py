"""Next-token prediction on the user's own text."""

from core.data.forms.plain import PLAIN
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="causal",
    title="Causal language model",
    about="Go on predicting the next token of your own text.",
    form=PLAIN,
    kinds=(Kind.DECODER,),
    head=Head.VOCABULARY,
    model="distilgpt2",
    max_length=128,
    long_texts="stream",
    predicted_share=1,
    pipeline="text-generation",
    loader="AutoModelForCausalLM",
    implementation="core.tasks.causal.task:Causal",
)
