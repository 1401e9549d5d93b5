"""Which examples a run was trained on, so that it is never scored on them by mistake."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.data.examples import Example
from core.data.files.sources import source_checksum
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.data.splits import hold_out
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps, quietly
from core.tasks.registry import TASKS


def trained_on(run: Mapping[str, Any]) -> Steps[Sequence[Example]]:
    """From its training file, which a corrected copy leaves as it was. Nothing, if that file has changed."""
    if run.get("task") in TASKS and (files := run.get("data")):
        path, form, settings = Path(files[0]["file"]), TASKS[run["task"]].form, run["settings"]
        with suppress(ClozelabError, OSError):
            if source_checksum(path) == files[0]["sha256"]:
                asked = run.get("request", {}).get("columns", files[0]["columns"])
                options = replace(ReadOptions.of_stored(asked), allow_skipping=True)
                examples = (yield from quietly(read_examples(path, options, form))).examples
                share = settings["validation_share"] * (len(files) == 1)
                return hold_out(examples, share, settings["seed"], form)[0]
    return ()
