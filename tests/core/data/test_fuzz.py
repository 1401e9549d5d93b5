"""Whatever a file holds, a reader gives a result or a message."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.data.corpora.documents import Source, survey_corpus
from core.data.options import ReadOptions
from core.data.reading import FORMS, read_examples
from core.evaluation.line_files import from_line_files
from core.evaluation.ratings.opening import import_tables
from core.evaluation.writing.prompt_sets import read_prompts
from core.experiments.design import read_design
from core.jobs.errors import ClozelabError
from core.storage.lessons import read_lesson
from core.storage.workspaces import read_workspace
from resources import resource_path

FIXTURES = Path(__file__).parents[2] / "fixtures"
SAMPLES = {
    "a.csv": b'text,label\n"a, b",x\nc,y\nd,1\n',
    "a.tsv": b"input\tsystem\toutput\treference\trater\tmark\nI\ts\to\tr\tAnn\t3\nI\tt\tp\tr\tBo\t4,5\n",
    "a.conll": b"# sent_id = 1\n1\tAda\tB-PER\n2\tran\tO\n\n1\tGo\tO\n",
    "a.jsonl": b'{"tokens": ["a", "b"], "tags": ["O", "B-X"], "text": "a b", "label": 1}\n',
    "a.json": b'{"data": [{"paragraphs": [{"context": "a b", "qas": '
    b'[{"question": "q", "answers": [{"text": "b", "answer_start": 2}]}]}]}]}',
    "a.txt": b" = Title = \n\nCHAPTER I\n\nOne sentence.\nAnother @-@ one <unk> here.\n",
}
SPLICES = st.sampled_from(
    [
        b"",
        b"\n",
        b"\n\n",
        b'"',
        b",",
        b"\t",
        b";",
        b"[",
        b"{",
        b"}",
        b"null",
        b"[]",
        b"\xff",
        b"\x00",
        b"\r",
        b"1e999",
        b"-",
        b"\\ud800",
        b"\xef\xbb\xbf",
        b"#",
    ]
)
EDITS = st.lists(
    st.tuples(st.integers(0, 130), st.integers(0, 12), SPLICES | st.binary(max_size=3)), max_size=4
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)


@pytest.mark.parametrize("name", SAMPLES)
@with_files
@given(EDITS)
def test_a_damaged_data_file(tmp_path, name, edits):
    content, path = SAMPLES[name], tmp_path / name
    for start, length, splice in edits:
        start %= len(content) + 1
        content = content[:start] + splice + content[start + length :]
    path.write_bytes(content)
    jobs = [
        read_examples(path, ReadOptions(), FORMS[form])
        for form in ("classes", "numbers", "texts", "tags", "answers", "plain")
    ]
    jobs += [
        survey_corpus(Source((path,))),
        import_tables([path], None),
        read_prompts(path),
        from_line_files([path], [path]),
    ]
    for job in jobs:
        try:
            list(job)
        except ClozelabError as error:
            assert str(error).endswith((".", "?", ")"))  # noqa: PT017


def _containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _containers(inner)


@pytest.mark.parametrize(
    ("read", "sample"),
    [
        (read_design, next(FIXTURES.glob("experiments-v1/*/experiment.json"))),
        (read_lesson, resource_path("lessons/01-why-subwords.json")),
        (read_workspace, FIXTURES / "workspace-v1.clozelab"),
    ],
)
@with_files
@given(st.randoms(use_true_random=False), VALUES)
def test_a_stored_file_with_one_wrong_value(tmp_path, read, sample, chance, value):
    stored = json.loads(sample.read_bytes())
    container = chance.choice(list(_containers(stored)))
    container[chance.choice(list(container) if isinstance(container, dict) else range(len(container)))] = (
        value
    )
    (tmp_path / "file.json").write_text(json.dumps(stored))
    with suppress(ClozelabError):
        assert type(read(tmp_path / "file.json")) is type(read(sample))
