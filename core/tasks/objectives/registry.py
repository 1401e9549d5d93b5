"""Each objective by its name."""

from core.tasks.objectives.bert import Bert
from core.tasks.objectives.causal import Causal
from core.tasks.objectives.objective import Objective
from core.tasks.objectives.roberta import Roberta
from core.tasks.objectives.spanbert import SpanBert
from core.tasks.objectives.t5 import SpanCorruption

OBJECTIVE_CLASSES: dict[str, type[Objective]] = {
    "bert": Bert,
    "roberta": Roberta,
    "spanbert": SpanBert,
    "causal": Causal,
    "t5": SpanCorruption,
}
