"""Which examples a run was trained on, so that it is never scored on them by mistake."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from core.data.examples import FINGERPRINT_BYTES, Example, fingerprint
from core.data.files.sources import source_checksum
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.data.splits import hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps, quietly
from core.storage.files import staged_file
from core.storage.runs import OUT_OF_FOLD, TRAINED_ON, Run
from core.tasks.registry import TASKS


def note_training(run: Run, examples: Sequence[Example]) -> None:
    """Store the training examples' fingerprints, since their file may be changed or deleted later."""
    if not (run.folder / TRAINED_ON).exists():
        with staged_file(run.folder / TRAINED_ON) as staged:
            staged.write_bytes(b"".join(map(fingerprint, examples)))


def save_logits(run: Run, rows: NDArray[np.intp], logits: NDArray[np.floating]) -> None:
    """For these rows of its data, from the models of cross-validation that were not trained on them."""
    with staged_file(run.folder / OUT_OF_FOLD) as staged:
        staged.write_bytes(
            save({"rows": rows.astype(np.int64), "logits": logits.astype(np.float32, order="C")})
        )


def read_logits(run: Run) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    try:
        stored = load((run.folder / OUT_OF_FOLD).read_bytes())
        return stored["rows"], stored["logits"]
    except (SafetensorError, KeyError) as error:
        raise ClozelabError(f"{run.folder / OUT_OF_FOLD} is damaged ({error}).") from error


def out_of_fold(run: Run, examples: Sequence[Example]) -> tuple[list[Example], NDArray[np.float32]] | None:
    """If most of these examples trained an automatic run: those that its folds scored, and their logits."""
    if not (run.folder / OUT_OF_FOLD).is_file() or len(run.record["data"]) > 1:
        return None
    (rows, logits), trained, own = read_logits(run), _fingerprints(run), list(map(fingerprint, examples))
    place = {trained[row]: at for at, row in enumerate(rows)}
    scored = [(example, place[key]) for example, key in zip(examples, own, strict=True) if key in place]
    if not scored or len(set(own).intersection(trained)) < len(set(own)) / 2:
        return None
    return [example for example, _ in scored], logits[[at for _, at in scored]]


def _fingerprints(run: Run) -> list[bytes]:
    stored = (run.folder / TRAINED_ON).read_bytes()
    return [stored[at : at + FINGERPRINT_BYTES] for at in range(0, len(stored), FINGERPRINT_BYTES)]


def not_trained_on(run: Run, examples: Sequence[Example]) -> Steps[list[Example] | None]:
    """The examples that the run was not trained on, or None if that cannot be known."""
    if (run.folder / TRAINED_ON).is_file():
        seen = set(_fingerprints(run))
    elif (training := (yield from _read_again(run.record))) is not None:
        seen = set(map(fingerprint, training))
    else:
        return None
    return [example for example in examples if fingerprint(example) not in seen]


def _read_again(run: Mapping[str, Any]) -> Steps[Sequence[Example] | None]:
    """For a run that has no fingerprints. It needs the training file as it was."""
    if run.get("task") in TASKS and (files := run.get("data")):
        path, form, settings = Path(files[0]["file"]), TASKS[run["task"]].form, run["settings"]
        with suppress(ClozelabError, OSError):
            if source_checksum(path) == files[0]["sha256"]:
                asked = run.get("request", {}).get("columns", files[0]["columns"])
                options = replace(ReadOptions.of_stored(asked), allow_skipping=True)
                examples = (yield from quietly(read_examples(path, options, form))).examples
                share = settings["validation_share"] * (len(files) == 1)
                return hold_out(examples, share, settings["seed"], form)[0]
    return None
