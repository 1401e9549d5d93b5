import pytest

from core.tasks.evaluated import Evaluated
from core.tasks.requests import EvaluateRequest
from core.training.events import Trained
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support.jobs import last, notices
from tests.support.layouts import jsonl
from tests.support.task_files import task_file

EMPTY_WORDS = ["\u200b", "\xad", "\n", ""]


def tagging_scores(model, path, *records):
    path.write_text(jsonl(*({"tokens": words, "tags": tags} for words, tags in records)))
    return last(EvaluateRequest(str(model), path, task="tagging").run(), Evaluated)


def test_words_with_no_tokens_are_not_fed_and_are_outside_entities(learner, tmp_path):
    request = FinetuneRequest(
        str(learner), task_file(tmp_path, "tagging"), recipe=Recipe(max_steps=2), task="tagging"
    )
    model, path = last(request.run(), Trained).run, tmp_path / "a.jsonl"
    clean = tagging_scores(model, path, (["Zed", "ran"], ["B-PER", "O"]))
    littered = tagging_scores(
        model, path, (["Zed", *EMPTY_WORDS, "ran"], ["B-PER", *"OOOOO"]), (["\u200b"], ["O"])
    )
    first, last_tag = clean.outcomes[0].labels
    assert [list(each.labels) for each in littered.outcomes] == [[first, *"OOOO", last_tag], ["O"]]
    assert littered.loss == pytest.approx(clean.loss)


@pytest.mark.real_models
def test_they_do_not_disturb_a_real_tagger(real, tmp_path):
    records = [
        (["Tom", word, "visited", word, "Lima", word], ["B-PER", "O", "O", "O", "B-LOC", "O"])
        for word in EMPTY_WORDS
    ]
    assert tagging_scores(real("dslim/bert-base-NER"), tmp_path / "a.jsonl", *records).metrics["f1"] == 1


def test_a_character_that_cannot_be_written_is_named(tiny, tmp_path):
    (tmp_path / "a.jsonl").write_text(
        jsonl({"input": "a", "output": "the {train}"}, {"input": "b", "output": "the"})
    )
    said = notices(list(EvaluateRequest(str(tiny("t5")), tmp_path / "a.jsonl", task="seq2seq").run()))
    assert "cannot write “{”, “}”, so it will never match 1 target" in said
