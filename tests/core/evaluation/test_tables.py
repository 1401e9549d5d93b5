import pytest

from core.evaluation.ratings.opening import import_tables
from core.evaluation.ratings.study import Opened
from core.evaluation.writing.prompt_sets import PromptSet, read_prompts
from core.jobs.errors import ClozelabError
from tests.support.jobs import last, notices
from tests.support.layouts import delimited, jsonl
from tests.support.tiny_models import SENTENCES


@pytest.mark.parametrize("write", [delimited, lambda records: jsonl(*records)])
def test_only_columns_of_text_are_systems(tmp_path, write):
    others = {"version": "run of the second week", "scores": [1, 2], "when": "2024-03-01"}
    records = [
        {
            "reference": text,
            "ours": text[:20],
            "ok": n % 2 == 0,
            "theirs": text[9:],
            "domain": "ab"[n % 2],
            **others,
        }
        for n, text in enumerate(SENTENCES[:6])
    ]
    (tmp_path / "a").write_text(write(records))
    events = list(import_tables([tmp_path / "a"], None))
    assert last(events, Opened).comparison.systems == ["ours", "theirs"]
    assert "5 columns not used (“ok”, “domain”, “version”, “scores”, “when”)" in notices(events)


def test_columns_named_for_systems_may_hold_their_outputs(tmp_path):
    records = [{"reference": text, "system_a": text[:30], "system_b": text[9:]} for text in SENTENCES[:6]]
    (tmp_path / "a").write_text(delimited(records))
    assert last(import_tables([tmp_path / "a"], None), Opened).comparison.systems == ["system_a", "system_b"]


def test_a_list_is_several_references_and_never_an_output(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(jsonl(*({"references": ["a b", f"c {n}"], "output": "a"} for n in range(2))))
    assert last(import_tables([path], None), Opened).comparison.items[1].references == ("a b", "c 1")
    path.write_text(jsonl({"reference": "a", "output": "a"}, {"reference": "b", "output": ["a", "b"]}))
    with pytest.raises(ClozelabError, match="line 2: “output” holds a list"):
        list(import_tables([path], None))


def test_systems_with_no_inputs_are_lined_up_in_their_order(tmp_path):
    records = [{"system": system, "output": f"{system} {n % 150}"} for system in "ab" for n in range(300)]
    (tmp_path / "a.csv").write_text(delimited(records))
    outputs = last(import_tables([tmp_path / "a.csv"], None), Opened).comparison.outputs
    assert outputs == {system: tuple(f"{system} {n % 150}" for n in range(300)) for system in "ab"}


def test_prompts_keep_their_instructions(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        jsonl(*[{"instruction": "Plural.", "input": "mouse", "output": "mice"}] * 2)
    )
    assert list(last(read_prompts(tmp_path / "a.jsonl"), PromptSet).items) == [
        ("Plural.\n\nmouse", ("mice",))
    ]
