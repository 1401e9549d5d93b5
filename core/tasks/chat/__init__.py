"""Conversations, in the model's own chat template."""

from core.data.forms.chats import CHATS
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="chat",
    title="Chat",
    about="Answer as the assistant in your conversations does.",
    form=CHATS,
    kinds=(Kind.DECODER,),
    head=Head.VOCABULARY,
    model="SmolLM2-135M-Instruct",
    sample=("What can you help me with?", ""),
    max_length=512,
    rate_factor=3,
    pipeline="text-generation",
    loader="AutoModelForCausalLM",
    implementation="core.tasks.chat.task:Chat",
)
