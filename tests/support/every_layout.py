"""A dozen examples of each task, in every layout that the task reads."""

import json
from pathlib import Path

from core.data.options import ReadOptions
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
from tests.support.tiny_models import SENTENCES

TEXTS = [" ".join(word.strip(".,?!'\"") for word in each.split()[:5]) for each in SENTENCES[:12]]
CLASSES = list(zip(TEXTS, ["good", "bad"] * 6, strict=True))
SETS = list(zip(TEXTS, [["price"], ["price", "speed"], ["speed"], ["help"]] * 3, strict=True))
PAIRS = list(zip(TEXTS, reversed(TEXTS), strict=True))
SPANS = [(text, (0, len(text.split()[0]), "PER")) for text in TEXTS]
TAGS = [(text.split(), ["B-PER"] + ["O"] * (len(text.split()) - 1)) for text in TEXTS]
QUESTIONS = [
    {"question": "who?", "context": text, "answers": [{"text": text.split()[0], "answer_start": 0}]}
    for text in TEXTS
]


def _turns(question, answer, names=("role", "content", "user", "assistant")):
    return [{names[0]: names[2], names[1]: question}, {names[0]: names[3], names[1]: answer}]


def _lines(lines):
    return "".join(f"{line}\n" for line in lines)


def _tables(names, rows):
    records = [dict(zip(names, row, strict=True)) for row in rows]
    return {kind: dict([write(records)]) for kind, write in TABLES.items()}


def _one(name, content):
    return {name: content}


def _two_files(rows):
    return {"a.txt": _lines(row[0] for row in rows), "b.txt": _lines(row[1] for row in rows)}


def _one_hot(rows, names):
    return delimited([{"text": text} | {name: int(name in own) for name in names} for text, own in rows])


def _sets(write):
    return _one("a.csv", delimited([{"text": text, "labels": write(own)} for text, own in SETS]))


_PLAIN = _tables(["text"], zip(TEXTS)) | {
    "lines": _one("a.txt", _lines(TEXTS)),
    "paragraphs": _one("a.txt", _lines(f"{first}\n{second}\n" for first, second in PAIRS)),
    "wikitext": _one(
        "a.txt", _lines(f" = Title {n} = \n\n {text} <unk> @-@ x \n" for n, text in enumerate(TEXTS))
    ),
}
_NAMES = ("price", "speed", "help")
# By task and layout: each file's name and contents
LAYOUTS = {
    "classification": _tables(["text", "label"], CLASSES)
    | {
        "pairs": _tables(["premise", "hypothesis", "label"], [(a, a[::-1], b) for a, b in CLASSES])["csv"],
        "no header": _one("a.tsv", _lines(f"{text}\t{label}" for text, label in CLASSES)),
        "one-hot": _one("a.csv", _one_hot([(text, [own]) for text, own in CLASSES], ("good", "bad"))),
        "fastText": _one("a.txt", _lines(f"__label__{label} {text}" for text, label in CLASSES)),
        "two files": _two_files(CLASSES),
        "label first": _one("a.txt", _lines(f"{int(label == 'good')} {text}" for text, label in CLASSES)),
        "splits": _one("a.json", json.dumps({"train": CLASSES, "val": CLASSES[:4], "test": CLASSES[4:]})),
        "several files": {
            "a.csv": delimited([{"text": a, "label": b} for a, b in CLASSES[:6]]),
            "b.jsonl": jsonl(*({"text": a, "label": b} for a, b in CLASSES[6:])),
        },
        "folders": {f"a/{label}/{n}.txt": text for n, (text, label) in enumerate(CLASSES)},
        "Label Studio": _one(
            "a.json", json.dumps([studio_task(a, annotation(choice(b))) for a, b in CLASSES])
        ),
        "Label Studio's rows": _one(
            "a.csv", delimited([studio_row(n, {"text": a, "mood": b}) for n, (a, b) in enumerate(CLASSES)])
        ),
        "doccano": _one("a.jsonl", jsonl(*({"text": a, "label": [b], "Comments": []} for a, b in CLASSES))),
        "Prodigy": _one("a.jsonl", jsonl(*({"text": a, "label": b, "answer": "accept"} for a, b in CLASSES))),
    },
    "multilabel": _tables(["text", "labels"], [(text, "|".join(own)) for text, own in SETS])
    | {
        **{f"joined by {mark}": _sets(mark.join) for mark in (";", ", ")},
        "two files": _two_files([(text, "|".join(own)) for text, own in SETS]),
        "Python's lists": _sets(str),
        "lists": _one("a.jsonl", jsonl(*({"text": text, "labels": own} for text, own in SETS))),
        "one-hot": _one("a.csv", _one_hot(SETS, _NAMES)),
        "multi-hot": _sets(lambda own: str([int(name in own) for name in _NAMES])),
        "fastText": _one("a.txt", _lines(f"__label__{' __label__'.join(own)} {text}" for text, own in SETS)),
        "Label Studio": _one("a.json", json.dumps([studio_task(a, annotation(choice(*b))) for a, b in SETS])),
    },
    "regression": _tables(["text", "score"], [(text, len(text) / 7) for text in TEXTS])
    | {"two files": _two_files([(text, len(text) / 7) for text in TEXTS])},
    "tagging": _tables(["tokens", "ner_tags"], TAGS)
    | {
        "CoNLL": _one("a.conll", _lines(_lines(map(" ".join, zip(*each, strict=True))) for each in TAGS)),
        "a word to a row": _one(
            "a.csv",
            delimited(
                [
                    {"sentence_id": n, "word": word, "tag": tag}
                    for n, each in enumerate(TAGS)
                    for word, tag in zip(*each, strict=True)
                ]
            ),
        ),
        "two files": _two_files([list(map(" ".join, each)) for each in TAGS]),
        "spans": _one("a.jsonl", jsonl(*({"text": text, "label": [span]} for text, span in SPANS))),
        "Label Studio": _one(
            "a.json", json.dumps([studio_task(a, annotation(region(*b, a.split()[0]))) for a, b in SPANS])
        ),
    },
    "qa": _tables(QUESTIONS[0], [each.values() for each in QUESTIONS])
    | {
        "SQuAD": _one(
            "a.json",
            json.dumps(
                {"data": [{"paragraphs": [{"context": q["context"], "qas": [q]} for q in QUESTIONS]}]}
            ),
        )
    },
    "seq2seq": _tables(["source", "target"], PAIRS)
    | {
        "instructions": _tables(["instruction", "input", "output"], [("Say", *each) for each in PAIRS])[
            "json"
        ],
        "two files": _two_files(PAIRS),
    },
    "chat": _tables(["id", "messages"], [(n, _turns(*each)) for n, each in enumerate(PAIRS)])
    | {
        "ShareGPT": _one(
            "a.jsonl",
            jsonl(*({"conversations": _turns(*each, ("from", "value", "human", "gpt"))} for each in PAIRS)),
        ),
        "prompt and completion": _one(
            "a.jsonl",
            jsonl(*({"prompt": _turns(*each)[:1], "completion": _turns(*each)[1:]} for each in PAIRS)),
        ),
        "questions and answers": _tables(["question", "answer"], PAIRS)["csv"],
        "two files": _two_files(PAIRS),
    },
    "mlm": _PLAIN,
    "causal": _PLAIN,
}


def write_layout(folder, task, layout):
    """Returns the settings of a run that name it."""
    for name, content in LAYOUTS[task][layout].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    first, *more = sorted(folder.iterdir())
    if layout == "two files":
        return {"task": task, "train": Path(f"{first},{more[0]}")}
    splits = {"reading": ReadOptions(split="train"), "validation_split": "val"} if layout == "splits" else {}
    return {"task": task, "train": first, "more_train": tuple(more), **splits}
