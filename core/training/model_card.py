"""The README of an exported model. It is passed on, so it names none of the user's files or folders."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from core.data.catalogue import public_sets
from core.models.config import POOLING_KEY, SEPARATOR_KEY, TEMPERATURE_KEY, THRESHOLD_KEY, Head, Kind
from core.models.model import Model
from core.models.sources.catalogue import find_preset
from core.models.sources.locating import run_of
from core.storage.files import read_json
from core.storage.runs import RECORD, Run
from core.tasks.estimates import Estimate
from core.tasks.objectives.specs import OBJECTIVES
from core.tasks.registry import TASKS
from core.tasks.spec import metric_text

_LIKE = {Kind.ENCODER: "mlm", Kind.DECODER: "causal", Kind.ENCODER_DECODER: "seq2seq"}


def _plain(text: object) -> str:
    """The text with Markdown's special characters escaped."""
    return re.sub(r"([\\`*_\[\]<>|#&])", r"\\\1", " ".join(str(text).split()))


def _notes(config: Mapping[str, Any]) -> list[str]:
    notes = {
        SEPARATOR_KEY: "Put `{!r}` after each input. The model then writes its answer, and the end token.",
        THRESHOLD_KEY: "A text has each label whose sigmoid is {} or more. The validation data chose that.",
        TEMPERATURE_KEY: "Its scores were divided by {}, to calibrate them on the validation data.",
        POOLING_KEY: "Its last block was added to bring the mean of the tokens' vectors to the first token.",
    }
    return [line for key, note in notes.items() if key in config for line in (note.format(config[key]), "")]


def _hub_name(base: str) -> str | None:
    preset = find_preset(base)
    return preset.repo if preset else None if Path(base).exists() or Path(base).is_absolute() else base


def _first_base(record: Mapping[str, Any]) -> str | None:
    """The Hub's model whose weights it started from, through any earlier runs that are still there."""
    visited = {""}  # a folder may have been trained over with its own descendant
    while (base := record["model"]["base"]) not in visited and not record["settings"].get("random_start"):
        visited.add(base)
        earlier = Run.open(Path(base)) if (Path(base) / RECORD).is_file() else run_of(Path(base))
        if earlier is None:
            return _hub_name(base)
        record = earlier.record
    return None


def _results(record: Mapping[str, Any], unit: str) -> list[str]:
    """Only the estimate is given as the model's score."""
    lines, best = list[str](), record["best"]
    if estimate := Estimate.of_run(record):
        lines += ["", "## Score", "", f"{estimate}."]
        lines += ["", _plain(record["verdict"])] if len(record.get("candidates") or ()) > 1 else []
    if best["validation"]:
        lines += ["", "## Validation", ""]
        start = f"At step {best['step']:,}." if best["step"] else "Of a linear model on frozen vectors."
        lines += [
            f"{start} The first set may have chosen this model, so it is no score for new data.",
            "",
        ]
    for number, result in enumerate(best["validation"], 1):
        where = "held out of the training file" if result["held_out"] else f"validation file {number}"
        scores = ", ".join(metric_text(*metric) for metric in result["metrics"].items())
        lines.append(f"- {result['examples']:,} {unit}, {where}: {scores}")
    return lines


def model_card(run: Run, usage: str = "", library: str = "transformers") -> str:
    """`usage` is the code that calls it, if that is not `transformers`."""
    record = run.record
    objective = OBJECTIVES.get(record.get("objective", ""))
    base = record["model"]["base"]
    settings = record["settings"]
    spec = TASKS[_LIKE[objective.kind] if objective else record["task"]]
    writes_on = record["model"].get("kind") == Kind.DECODER and spec.head is Head.VOCABULARY
    tag, loader = spec.pipeline, TASKS["causal"].loader if writes_on else spec.loader
    title = f"The {objective.title} objective" if objective else spec.title
    unit, held = ("documents", "passages") if objective else ("examples", "examples")
    hub_name, ancestor = _hub_name(base), _first_base(record)
    start = "random weights in the shape of" if settings.get("random_start") else "the weights of"
    lines = ["---", f"library_name: {library}", f"pipeline_tag: {tag}"]
    lines += [f"base_model: {json.dumps(ancestor)}"] if ancestor else []
    # The name that a run is given at first is that of its data file.
    heading = run.name if record.get("renamed") else f"{ancestor}: {title}" if ancestor else title
    lines += ["---", "", f"# {_plain(heading)}", ""]
    origin = f"{start} {_plain(hub_name or 'a local model')}" if base else "random weights"
    origin += f", which came from {_plain(ancestor)}" if ancestor and not hub_name else ""
    lines += [f"{title}, trained with Clozelab from {origin}."]
    lines += ["It was distilled from a larger model's answers."] * ("teacher" in record)
    lines += [f"The licences of {'that model and of ' * bool(base)}the data still apply.", ""]
    spaced = ", add_prefix_space=True" if spec.head is Head.TAGGER else ""
    usage = usage or (
        f"from transformers import {loader}, AutoTokenizer\n\n"
        f"tokenizer = AutoTokenizer.from_pretrained(FOLDER{spaced})\n"
        f"model = {loader}.from_pretrained(FOLDER)"
    )
    lines += ["```python", usage.strip(), "```", ""]
    lines += _notes(read_json(checkpoint / "config.json")) if (checkpoint := run.checkpoint()) else []
    lines += [f"Begin each input with: {_plain(settings['prefix'])}", ""] if settings.get("prefix") else []
    lines += ["Put a conversation through the tokenizer's `apply_chat_template` first.", ""] * (
        spec.name == "chat"
    )
    lines += [f"Outputs: {', '.join(map(_plain, record['labels']))}.", ""] if record["labels"] else []

    for number, other in enumerate(record.get("tasks", ())[1:], 2):
        lines += [
            f"`task-{number}` has the same body with a head for {TASKS[other['task']].title.lower()}.",
            "",
        ]

    lines += ["## Data", ""]
    credits = {file.sha256: each for each in public_sets() for file in each.files}
    for used in record["data"]:
        public = credits.get(used.get("file_sha256") or used["sha256"])
        credit = f" {public.title}: {public.credit}; {public.licence}." if public else ""
        part = f"{settings['examples']:,} of " if settings.get("shots") and used["role"] == "train" else ""
        lines.append(f"- {used['role']}: {part}{used['examples']:,} {unit}.{credit}")
    lines += _results(record, held)
    if not objective and "automatic" not in record and (baselines := record.get("baselines")):
        lines += ["", "## Baselines", "", "On the same examples as the first validation.", ""]
        lines += [
            f"- {way.capitalize()}: {metric_text(metric, value)}"
            for metric, ways in baselines.items()
            for way, value in ways.items()
        ]
    lines += ["", "## Settings", "", "| Setting | Value |", "|---|---|"]
    shown = {
        name: value for name, value in settings.items() if value not in (None, "") and name != "tokenizer"
    }
    lines += [f"| {_plain(name)} | {_plain(value)} |" for name, value in shown.items()]
    return "\n".join(lines) + "\n"


def plain_card(model: Model, usage: str = "") -> str:
    """The model card of a model that is not a run's best checkpoint."""
    heading = model.name if find_preset(model.name) else f"A {model.config.family} model"
    about = "Exported with Clozelab. The model's own licence and card still apply."
    return f"# {_plain(heading)}\n\n{about}\n" + f"\n```python\n{usage}```\n" * bool(usage)
