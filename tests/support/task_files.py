"""A small file for each task, with a rule that a tiny model can learn."""

import json

from tests.support.tiny_models import SENTENCES

_OPENINGS = [" ".join(sentence.split()[:3]) for sentence in SENTENCES[:60]]


def _question(opening, index):
    context = f"{opening} {'zqx ' * (index % 4 > 0)}{_OPENINGS[index - 1]}"
    answers = [{"text": "zqx", "answer_start": len(opening) + 1}] if index % 4 else []
    return {"context": context, "qas": [{"id": index, "question": "who?", "answers": answers}]}


def task_file(folder, task):
    if task == "qa":
        paragraphs = [_question(opening, index) for index, opening in enumerate(_OPENINGS)]
        content = json.dumps({"data": [{"paragraphs": paragraphs}]})
    elif task == "tagging":
        blocks = [[f"{word} O" for word in opening.split()] for opening in _OPENINGS]
        for index, block in enumerate(blocks):
            block.insert(index % 4, "Zed I-PER\nQuiz I-PER")
        content = "\n\n".join(map("\n".join, blocks))
    elif task == "multilabel":
        endings = {"qqq qqq": "common", "zzz zzz": "rare", "qqq zzz qqq zzz": "rare|common", "the": ""}
        rows = [f"{opening} {end}\t{label}" for end, label in endings.items() for opening in _OPENINGS[:25]]
        content = "text\tlabels\n" + "\n".join(rows)
    elif task == "chat":
        roles = ("user", "assistant") * 2
        talks = (zip(roles, (opening, "the", "a", "train"), strict=True) for opening in _OPENINGS[:40])
        messages = ([{"role": role, "content": text} for role, text in talk] for talk in talks)
        content = "\n".join(json.dumps({"messages": each}) for each in messages)
    elif task in ("mlm", "causal"):
        content = "\n".join(SENTENCES[:60])
    else:
        labels = {"regression": ("10000,5", "90000"), "seq2seq": ("the", "train")}.get(
            task, ("common", "rare")
        )
        rows = [
            f"{opening} {word}\t{label}"
            for word, label in zip(("the the", "zzz zzz"), labels, strict=True)
            for opening in _OPENINGS[:40]
        ]
        content = "text\tlabel\n" + "\n".join(rows)
    path = folder / f"{task}.{'json' if task == 'qa' else 'txt'}"
    path.write_text(content + "\n", encoding="utf-8")
    return path


def word_order_file(path, rows=slice(0, 120)):
    """Only the order of two words tells its classes apart, which a tiny model must be fine-tuned to see."""
    openings = [" ".join(each.split()[:3]) for each in SENTENCES[rows]]
    lines = [
        f"{first} {opening} {last}\t{first}"
        for opening in openings
        for first, last in (("the", "train"), ("train", "the"))
    ]
    path.write_text("text\tlabel\n" + "\n".join(lines) + "\n", encoding="utf-8")
    return path
