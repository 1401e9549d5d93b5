"""One small use of every command, but for those that change a computer's programs or need a second one."""

import json

from core.models.sources.locating import fetch_model
from tests.support.corpora import write_corpus
from tests.support.task_files import task_file
from tests.support.tiny_models import SENTENCES

ABOUT_COMPUTERS = {"launcher", "set_up_host", "host_files"}  # they have tests of their own
_COMMANDS = """
fill-mask --model me/bert a[MASK]
fill-mask --model me/bert --precision compact a[MASK]
explain --model me/bert a[MASK]
lens --model me/bert a[MASK]
tokenize --model me/bert train
inspect-model --model me/bert
attention --model me/bert train
hidden-states --model me/bert --site heads train
sentence-vectors --model me/bert train late
generate --model me/gpt2 --max-new-tokens 2 the
next-token --model me/gpt2 the
patch --model me/gpt2 --clean a --corrupt b --answer the --foil a
probe --model me/bert --out scores.csv pairs.tsv
rank-heads --model me/gpt2 --heads 1 pairs.tsv
sweep --model me/gpt2 --perplexity-model me/gpt2 --max-new-tokens 2 --value 0.5 --value 1 lines.txt
probe-layers --task classification --model me/bert --train colours.tsv --text train
compare-models --model me/bert --beside me/gpt2 lines.txt
inspect-data --task classification colours.tsv
search --model me/bert --query train lines.txt
topics --model me/bert --map sentences.txt
label --model me/bert --label 1=rare --label 2=common --out labelled.csv sentences.txt
suggest --model me/bert sentences.txt
duplicates --model me/bert --validation lines.txt sentences.txt
audit --task classification --model me/bert --map colours.tsv
correct --task classification --label 1=rare --out corrected.tsv colours.tsv
baselines --task classification --model me/bert --train colours.tsv
finetune --task classification --model me/bert --train colours.tsv --max-steps 1 --out run
resume run
evaluate --task classification --model run --data colours.tsv
predict --task classification --model run --data colours.tsv --out predicted.parquet
export --model run --out shipped
export --model run --precision compact --out shipped-small
distill --teacher run --texts sentences.txt --student me/bert --max-steps 1 --out student
sizes --model run --beside student
pretrain --objective bert --corpus corpus.txt --max-steps 1 --width 16 --vocabulary 500 --out pretrained
probe-snapshots --model pretrained pairs.tsv
experiment design.json
save-experiment design.json saved.json
score --outputs lines.txt --references lines.txt --bertscore-model me/bert --perplexity-model me/gpt2
agreement --ratings ratings.tsv --criterion mark
check-precision --model me/gpt2
doctor --device cpu
pack --lesson lesson.json --out pack
install-pack pack
"""


def every_command(folder, hub, tiny):
    """Each one's words, to be run in turn in `folder`. It writes their files and downloads their models."""
    for family in ("bert", "gpt2"):
        hub.offer(f"me/{family}", tiny(family))
        list(fetch_model(f"me/{family}"))
    folder.mkdir()
    colours = task_file(folder, "classification").rename(folder / "colours.tsv")
    (folder / "sentences.txt").write_text("\n".join(SENTENCES[:40]), encoding="utf-8")
    dataset = {"title": "colours", "task": "classification", "train": [str(colours)]}
    design = {
        "kind": "worth",
        "models": ["me/bert"],
        "datasets": [dataset],
        "amounts": [8],
        "seeds": 2,
        "epochs": 1,
    }
    lesson = {"title": "Mine", "steps": [{"page": "masking", "ask": "Well?"}], "models": ["me/bert"]}
    texts = [" ".join(each.split()[:5]) for each in SENTENCES[:6]]
    ratings = (
        f"{n}\t{text}\t{rater}\t{(n + len(rater)) % 5 + 1}"
        for n, text in enumerate(texts)
        for rater in ("Ann", "Bo")
    )
    for name, lines in {
        "lines.txt": texts,
        "pairs.tsv": ["good\tbad", *(f"{text}\t{text} the" for text in texts)],
        "ratings.tsv": ["input\toutput\trater\tmark", *ratings],
        "design.json": [json.dumps({"format": 1, "experiment": design})],
        "lesson.json": [json.dumps({"format": 2} | lesson)],
    }.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    write_corpus(folder / "corpus.txt")
    return [line.split() for line in _COMMANDS.strip().splitlines()]
