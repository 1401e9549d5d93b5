"""A small run for the tests of hosts, and ways to watch it."""

import json

from core.jobs.events import Control
from core.lanes import Lane
from core.remote.entry import job_for
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest


def small_run(model, data, out=None, steps=60, **recipe):
    recipe = Recipe(max_steps=steps, learning_rate=1e-3, validations=4, **recipe)
    return FinetuneRequest(str(model), data, recipe=recipe, out=out)


def events_of(request, host="gpu", control=None):
    """As the window gets them."""
    return job_for(request, host, control or Control(), Lane.LONG)[0]


def losses_of(run):
    rows = map(json.loads, (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
    return [(row["step"], row["loss"]) for row in rows]


def weights_in(run):
    return sorted(path.relative_to(run) for path in run.rglob("*.safetensors"))
