"""Examples in every layout, among id, date and note columns, come back as they were or are refused."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.data.examples import Example
from core.data.forms.answers import Question
from core.data.forms.word_rows import Sentence
from core.data.reading import FORMS
from core.jobs.errors import ClozelabError
from tests.support.layouts import (
    TABLES,
    annotation,
    choice,
    delimited,
    jsonl,
    region,
    studio_row,
    studio_task,
)

WORDS = (
    "the",
    "train",
    "was",
    "late",
    "café",
    "again",
    "we",
    "never",
    "loved",
    "it",
    "Zoë",
    "paid",
    "twice",
    "for",
)
MARKS = ("", "", "", ",", ";", "!", '"', " |")
TEXT_NAMES = ("text", "sentence", "Review", "utterance", "Feedback", "message", "Beitrag")
LABEL_NAMES = ("label", "Category", "verdict", "y")
PAIR_NAMES = (("premise", "hypothesis"), ("sentence1", "sentence2"), ("left", "right"), ("Claim", "Evidence"))
SOURCE_NAMES = (("source", "target"), ("input", "output"), ("prompt", "completion"), ("english", "german"))


def prose(chance, least=3):
    words = [chance.choice(WORDS) + chance.choice(MARKS) for _ in range(chance.randint(least, 9))]
    return " ".join([*words, chance.choice(WORDS)])


def extra_columns(chance, count):
    """Some of: an id, a date and a note, each under one of its usual names."""
    ids = chance.choice(
        [
            range(count),
            chance.sample(range(10_000), count),
            [f"{chance.getrandbits(128):032x}" for _ in range(count)],
            [n // 2 for n in range(count)],
        ]
    )
    day = chance.choice(["2024-03-0{}", "0{}/03/2024", "2024-03-0{}T10:15:00Z", "Mar {}, 2024 10:15 AM"])
    notes = chance.choice(
        [
            lambda: prose(chance),
            lambda: chance.choice(["", "", "check this again"]),
            lambda: chance.choice(["ok", "unsure"]),
        ]
    )
    columns = {
        chance.choice(["id", "ID", "row_id", "uuid", "ticketId"]): list(ids),
        chance.choice(["date", "created_at", "Day", "when"]): [
            day.format(chance.randint(1, 2)) for _ in range(count)
        ],
        chance.choice(["note", "Notes", "comment", "annotator_comment", "remarks"]): [
            notes() for _ in range(count)
        ],
    }
    return dict(chance.sample(sorted(columns.items()), chance.randint(0, 3)))


def among_extras(chance, records):
    """The extra columns go anywhere. The records' own keep their order, which tells a pair's texts apart."""
    names, extras = list(records[0]), extra_columns(chance, len(records))
    for name in extras:
        names.insert(chance.randint(0, len(names)), name)
    return [
        {name: extras[name][n] if name in extras else each[name] for name in names}
        for n, each in enumerate(records)
    ]


def as_table(chance, records):
    return TABLES[chance.choice(sorted(TABLES))](among_extras(chance, records))


def classes(chance, count):
    labels = chance.choice([("good", "bad"), ("0", "1"), ("card lost", "top up", "refund")])
    examples = [Example(prose(chance), labels[n % len(labels)]) for n in range(count)]
    text, label = chance.choice(TEXT_NAMES), chance.choice(LABEL_NAMES)
    records = [{text: each.text, label: each.label} for each in examples]
    inputs = among_extras(chance, [{text: each.text} for each in examples])
    with_inputs = list(zip(inputs, examples, strict=True))
    bare = among_extras(chance, records)
    bare = [
        {
            name: cell
            for name, cell in each.items()
            if not any(part in name.lower() for part in ("note", "comment", "remark"))
        }
        for each in bare
    ]
    return examples, chance.choice(
        [
            lambda: as_table(chance, records),
            lambda: as_table(chance, [dict(reversed(each.items())) for each in records]),
            lambda: ("a.tsv", delimited(bare, "\t", header=False)),
            lambda: (
                "a.json",
                json.dumps([studio_task(data, annotation(choice(each.label))) for data, each in with_inputs]),
            ),
            lambda: chance.choice([TABLES["json"], TABLES["csv"]])(
                [studio_row(n, data | {label: each.label}) for n, (data, each) in enumerate(with_inputs)]
            ),
            lambda: (
                "a.jsonl",
                jsonl(*(data | {"label": [each.label], "Comments": []} for data, each in with_inputs)),
            ),
            lambda: (
                ("a.txt", "".join(f"__label__{each.label} {each.text}\n" for each in examples))
                if " " not in labels[0]
                else as_table(chance, records)
            ),
            lambda: ("classes", {f"{each.label}/{n}.txt": each.text for n, each in enumerate(examples)}),
        ]
    )()


def pairs(chance, count):
    examples = [Example(prose(chance), "yn"[n % 2], prose(chance)) for n in range(count)]
    names = (*chance.choice(PAIR_NAMES), chance.choice(LABEL_NAMES))
    return examples, as_table(
        chance, [dict(zip(names, (each.text, each.pair, each.label), strict=True)) for each in examples]
    )


def numbers(chance, count):
    examples = [
        Example(prose(chance), str(chance.randint(1, 49) / 10 + 0.25)[:4].rstrip("0")) for _ in range(count)
    ]
    text, label = chance.choice(TEXT_NAMES), chance.choice(["score", "stars"])
    return examples, as_table(chance, [{text: each.text, label: float(each.label)} for each in examples])


def texts(chance, count):
    rows = [(prose(chance), prose(chance) * (n % 2), prose(chance)) for n in range(count)]
    if chance.random() < 0.5:
        names = chance.choice([("instruction", "input", "output"), ("instruction", "context", "response")])
        examples = [Example(f"{task}\n\n{given}".strip(), answer) for task, given, answer in rows]
        return examples, as_table(chance, [dict(zip(names, row, strict=True)) for row in rows])
    names = chance.choice(SOURCE_NAMES)
    return [Example(*row[::2]) for row in rows], as_table(
        chance, [dict(zip(names, row[::2], strict=True)) for row in rows]
    )


def tags(chance, count):
    examples, spans = [], []
    for _ in range(count):
        words, at = chance.choices(WORDS, k=chance.randint(3, 7)), chance.randint(0, 1)
        marks = ["O"] * at + ["B-PER", "I-PER"] + ["O"] * (len(words) - at - 2)
        examples.append(Sentence(" ".join(words), words=tuple(words), tags=tuple(marks)))
        start, quote = len(words[0] + " ") * at, " ".join(words[at : at + 2])
        spans.append((start, start + len(quote), "PER", quote))
    both, key = list(zip(examples, spans, strict=True)), chance.choice(["label", "entities", "spans"])
    inputs = among_extras(chance, [{"text": each.text} for each in examples])
    return examples, chance.choice(
        [
            lambda: as_table(
                chance, [{"tokens": list(each.words), "ner_tags": list(each.tags)} for each in examples]
            ),
            lambda: as_table(
                chance,
                [
                    {"text": each.text, key: [dict(zip(("start", "end", "label"), span, strict=False))]}
                    for each, span in both
                ],
            ),
            lambda: (
                "a.jsonl",
                jsonl(*(data | {key: [span[:3]]} for data, span in zip(inputs, spans, strict=True))),
            ),
            lambda: (
                "a.json",
                json.dumps(
                    [
                        studio_task(data, annotation(region(*span)))
                        for data, span in zip(inputs, spans, strict=True)
                    ]
                ),
            ),
            lambda: (
                "a.conll",
                "\n".join(
                    "".join(f"{word} -X- _ {tag}\n" for word, tag in zip(each.words, each.tags, strict=True))
                    for each in examples
                ),
            ),
        ]
    )()


def answers(chance, count):
    contexts = [f"{prose(chance)} Lima {prose(chance)}" for _ in range(count)]
    examples = [
        Question(prose(chance), pair=each, answers=((each.index("Lima"), each.index("Lima") + 4),))
        for each in contexts
    ]
    return examples, as_table(chance, [FORMS["answers"].write(each) for each in examples])


def plain(chance, count):
    examples, name = [Example(prose(chance)) for _ in range(count)], chance.choice(TEXT_NAMES)
    return examples, as_table(chance, [{name: each.text} for each in examples])


@pytest.mark.parametrize("make", [classes, pairs, numbers, texts, tags, answers, plain])
def test_examples_come_back_or_are_refused_and_never_become_others(open_data, make, record_property):
    form, outcomes = make.__name__.replace("pairs", "classes"), Counter()

    @settings(max_examples=300 if make is classes else 100)
    @given(st.randoms(use_true_random=True), st.integers(4, 14))
    def check(chance, count):
        examples, (name, content) = make(chance, count)
        try:
            found = open_data(content, form, name)[0].examples
        except ClozelabError:
            outcomes["refused"] += 1
        else:
            outcomes["read"] += 1
            assert sorted(each.changed(line=0) for each in found) == sorted(examples), (name, content)

    check()
    record_property("outcomes", dict(outcomes))
    assert outcomes["read"] > 4 * outcomes["refused"]  # refusing everything would pass the check above


@pytest.mark.parametrize("make", [classes, pairs, numbers, texts, tags, answers, plain])
@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_a_form_reads_what_it_writes(open_data, make, chance):
    form, (examples, _) = FORMS[make.__name__.replace("pairs", "classes")], make(chance, 5)
    found = open_data(jsonl(*map(form.write, examples)), form.name)[0].examples
    assert [each.changed(line=0) for each in found] == examples
