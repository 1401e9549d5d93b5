"""Lists what scripts and paused runs depend on. Run on a release's code, it gives that release's fixtures."""

import argparse
import inspect
import io
import json
from contextlib import redirect_stdout
from typing import get_type_hints

from safetensors import safe_open

import clozelab
from app.commands.parser import _build_parser, run_command
from core.jobs.events import Control
from core.training.events import StepDone
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support.task_files import task_file
from tests.support.tiny_models import SAMPLE, SENTENCES

FAMILY_OF_TASK = {
    "classification": "bert",
    "regression": "distilbert",
    "tagging": "roberta",
    "qa": "bert",
    "seq2seq": "t5",
    "mlm": "bert",
    "causal": "gpt2",
}


def command_flags():
    """For each command, its flags and its positional arguments (as #1, #2 and so on)."""
    (commands,) = (each for each in _build_parser()._actions if isinstance(each, argparse._SubParsersAction))
    return {name: _flags(parser) for name, parser in commands.choices.items()}


def _flags(parser):
    positional = [action for action in parser._actions if not action.option_strings]
    flags = {
        flag: {
            "default": action.default,
            "choices": action.choices and list(action.choices),
            "values": action.nargs,
            "required": action.required,
        }
        for action in parser._actions
        for flag in action.option_strings or [f"#{positional.index(action) + 1}"]
        if flag not in ("-h", "--help")
    }
    return json.loads(json.dumps(flags))


def _key_paths(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}".lstrip(".")
            yield from _key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _key_paths(inner, f"{path}[]")


def keys_of(words):
    with redirect_stdout(io.StringIO()) as printed:
        assert run_command([*map(str, words), "--json"]) == 0, words
    return sorted(set(_key_paths(json.loads(printed.getvalue()))))


def library_signatures():
    """Each public function's parameters, its further options, and the attributes of its result."""
    found = {}
    for name in clozelab.__all__:
        function = getattr(clozelab, name)
        if not inspect.isfunction(function):
            found[name] = None
            continue
        signature = inspect.signature(function)
        own, result = signature.parameters.values(), signature.return_annotation
        found[name] = {
            "positional": [each.name for each in own if each.kind is each.POSITIONAL_OR_KEYWORD],
            "defaults": {
                each.name: "required" if each.default is each.empty else repr(each.default)
                for each in own
                if each.kind is not each.VAR_KEYWORD
            },
            "result": sorted(each for each in {*get_type_hints(result), *dir(result)} if each[0] != "_"),
        }
    return found


def printed_keys(folder, tiny):
    """Runs every command with --json, and returns the keys of each case as paths: `masks[].predictions`."""
    keys = {}

    def run(case, *words):
        keys[case] = keys_of([case.split()[0], *words])

    def write(name, lines):
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return folder / name

    run("fill-mask", "--model", tiny("bert"), "--candidate", "the", "A [MASK].")
    run("fill-mask t5", "--model", tiny("t5"), "--top", 2, "A [MASK].")
    run("tokenize", "--model", tiny("bert"), "A train.")
    run("generate", "--model", tiny("gpt2"), "--max-new-tokens", 2, "A")

    for task, family in FAMILY_OF_TASK.items():
        data, out = task_file(folder, task), folder / f"{task}-run"
        run(f"inspect-data {task}", "--task", task, data)
        start = "--task", task, "--model", tiny(family), "--train", data
        run(f"finetune {task}", *start, "--max-steps", 1, "--out", out)
        use = "--task", task, "--model", out, "--data", data
        run(f"evaluate {task}", *use)
        if task != "mlm":
            run(f"predict {task}", *use, "--out", folder / f"{task}.jsonl")
    run("resume fine-tuning", folder / "classification-run")

    corpus = write("corpus.txt", (" ".join(SENTENCES[at : at + 6]) for at in range(0, len(SENTENCES), 6)))
    for objective in ("bert", "roberta", "spanbert", "causal", "t5"):
        small = "--corpus", corpus, "--max-steps", 1, "--width", 16, "--vocabulary", 500
        run(f"pretrain {objective}", "--objective", objective, *small, "--out", folder / objective)
    run("resume pre-training", folder / "bert")

    dataset = {"title": "topics", "task": "classification", "train": [str(SAMPLE)]}
    design = {"kind": "worth", "models": [str(tiny("bert"))], "datasets": [dataset], "amounts": [8, 16]}
    design |= {"seeds": 2, "epochs": 1}
    run("experiment", write("experiment.json", [json.dumps({"format": 1, "experiment": design})]))
    run("experiment --save", "domain", "--save", folder / "saved.json")

    texts = SENTENCES[:12]
    outputs = write("a.txt", texts), write("b.txt", (text[:15] for text in texts))
    metrics = [word for name in ("distinct1", "distinct2", "self_bleu") for word in ("--metric", name)]
    metrics += ["--bertscore-model", tiny("bert"), "--similarity-model", tiny("bert")]
    metrics += ["--perplexity-model", tiny("gpt2")]
    files = "--outputs", *outputs, "--references", write("references.txt", texts)
    run("score", *files)
    run("score with every metric", *files, *metrics)
    ratings = [
        f"{number}\t{text[: 10 + 4 * number]}\t{text}\t{rater}\t{(number + len(rater)) % 5 + 1}"
        for number, text in enumerate(texts)
        for rater in ("Ann", "Bo")
    ]
    table = write("ratings.tsv", ["input\toutput\treference\trater\tmark", *ratings])
    run("agreement", "--ratings", table, "--criterion", "mark")
    return keys


# A family, its task, and the rank of its LoRA adapters.
PAUSED_RUNS = {
    "bert": ("bert", "classification", 0),
    "gpt2": ("gpt2", "causal", 0),
    "llama": ("llama", "causal", 0),
    "t5": ("t5", "seq2seq", 0),
    "bert with LoRA": ("bert", "classification", 2),
}


def resume_shapes(case, folder, tiny):
    """Pauses a run after one step, and returns the shape of each tensor in its resume state."""
    family, task, rank = PAUSED_RUNS[case]
    recipe, control, out = Recipe(max_steps=4, lora_rank=rank), Control(), folder / f"paused {case}"
    request = FinetuneRequest(str(tiny(family)), task_file(folder, task), recipe=recipe, out=out, task=task)
    for event in request.run(control):
        control.pause |= isinstance(event, StepDone)
    return state_shapes(out)


def state_shapes(run):
    (path,) = run.glob("resume/step-*/state.safetensors")
    with safe_open(path, "pt") as state:
        return {name: state.get_slice(name).get_shape() for name in sorted(state.keys())}
