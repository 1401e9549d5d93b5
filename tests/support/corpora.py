"""Small corpora, made of the starter sample's sentences."""

import sys
from functools import cache

from core.data.corpora.paragraphs import Paragraph
from core.models.new.shapes import Shape
from core.tasks.objectives.registry import OBJECTIVE_CLASSES
from core.tasks.objectives.specs import OBJECTIVES
from core.text.backend.roles import special_id
from core.text.corpus_cache import NewTokenizer
from core.text.corruption import Corruption
from core.text.token_store import Passages, TokenStore
from tests.support.jobs import value_of
from tests.support.tiny_models import SENTENCES

SMALL = Shape(2, 32, 2, 400, 32)
DOCUMENTS = [" ".join(SENTENCES[start : start + 6]) for start in range(0, len(SENTENCES), 6)]


def write_corpus(path, documents=DOCUMENTS):
    path.write_text("\n".join(documents) + "\n", encoding="utf-8")
    return path


@cache
def tokenizer_for(name):
    return NewTokenizer(600, OBJECTIVES[name].kind.value).train(SENTENCES)


def objective_on(name, documents, length, corruption=None, tokenizer=None):
    tokenizer = tokenizer or tokenizer_for(name)
    end_id = special_id(tokenizer, "eos") if name == "causal" else None
    objective = OBJECTIVE_CLASSES[name](tokenizer, length, corruption or Corruption(), 0, end_id)
    store = TokenStore.in_memory(tokenizer, [Paragraph(text, True) for text in documents])
    return objective, value_of(Passages.cut(store, objective.room))


# For the name of a file, which must be shown as it is. Windows allows no < in one.
MARKUP = "&amp;" if sys.platform == "win32" else "<b>"
