"""Kills a run with SIGKILL at one file operation after another, resumes it, and prints each result."""

import importlib
import itertools
import json
import os
import signal
import sys
from pathlib import Path

import chardet
import torch

from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.storage.runs import RECORD, Run
from core.training.events import Trained
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, ResumeRequest

model, data, folder, stride = sys.argv[1:]
torch.set_num_threads(1)  # a thread pool does not survive a fork
# What a run loads when it first needs it is loaded once, and not in each fork.
for module in ("core.training.resuming", "huggingface_hub.file_download", "sklearn.linear_model"):
    importlib.import_module(module)
chardet.detect(Path(data).read_bytes())


def request(out):
    return FinetuneRequest(
        model, Path(data), recipe=Recipe(max_steps=9, learning_rate=5e-3, save_every=3), out=out
    )


def finish(job, out):
    for event in job:
        list(FillMaskRequest(model, Passage("a [MASK]")).run())  # the user goes on masking
        if isinstance(event, Trained):
            losses = [row["loss"] for row in Run.open(out).metrics()]
            left = sorted(path.name for path in out.glob("*/*"))
            print(json.dumps([event.final_loss, event.best_step, losses, left]), flush=True)


def killed_at(count, out):
    operations = itertools.count(1)

    def watch(name, arguments):
        touches = name in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "shutil.rmtree")
        if touches and (str(out) in str(arguments[0]) or name == "os.remove") and next(operations) == count:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    list(request(out).run())


def in_child(work, *arguments):
    child = os.fork()
    if not child:
        work(*arguments)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


whole = Path(folder) / "whole"
in_child(finish, request(whole).run(), whole)
for count in itertools.count(1, int(stride)):
    out = Path(folder) / str(count)
    if in_child(killed_at, count, out) != -signal.SIGKILL:
        break
    # Killed before it had a record, a run is simply begun again.
    assert (
        in_child(finish, (ResumeRequest(out) if (out / RECORD).is_file() else request(out)).run(), out) == 0
    )
