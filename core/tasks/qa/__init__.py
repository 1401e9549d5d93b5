"""Extractive question answering."""

from core.data.forms.answers import ANSWERS
from core.models.config import Head, Kind
from core.tasks.spec import TaskSpec

SPEC = TaskSpec(
    name="qa",
    title="Question answering",
    about="The span of a context that answers a question.",
    form=ANSWERS,
    kinds=(Kind.ENCODER, Kind.ENCODER_DECODER),
    head=Head.SPAN,
    max_length=384,
    settings=("stride",),
    long_texts="windows",
    sample=(
        "Where did they stay?",
        "They missed the last ferry, and stayed in a hostel by the harbour until dawn.",
    ),
    pipeline="question-answering",
    loader="AutoModelForQuestionAnswering",
    implementation="core.tasks.qa.task:Answering",
)
