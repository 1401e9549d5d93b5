"""Runs each trial on a device and on the plain CPU, and compares every number that they give."""

import platform
import time
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import torch

from core import __version__
from core.doctor.results import Check, Report
from core.doctor.samples import Samples
from core.doctor.trials import Trial, trials
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.wording import counted, file_size
from core.nn import devices
from core.nn.fast_paths import report_fallbacks
from core.nn.kernels import processor_name
from core.storage.compute import Compute
from core.training.events import StepDone

_PLAIN = Compute("cpu", "exact", packing=False)
_NOT_COMPARED = ("second", "plan", "evaluations")  # times; and how, not what, was worked out


def examine(device_name: str) -> Job:
    device = devices.choose_device(Compute(device_name))
    with TemporaryDirectory(prefix="clozelab-doctor-", ignore_cleanup_errors=True) as folder:
        wanted, checks = list(trials(Samples(Path(folder)), device.type)), list[Check]()
        system = _describe(device)
        for trial in wanted:
            yield Report(device.type, system, list(checks), len(wanted) + 1)
            checks.append(
                (yield from compare(trial, device_name, Progress(trial.name, len(checks), len(wanted))))
            )
    problems = [each.text for each in report_fallbacks() if isinstance(each, Notice)]
    checks.append(Check("Fast paths", not problems, " ".join(problems) or "each gave the plain answer"))
    yield Report(device.type, system, list(checks), len(checks))


def compare(trial: Trial, device: str, progress: Progress) -> Steps[Check]:
    try:
        expected = (
            np.zeros(1) if trial.checks_itself else (yield from numbers_of(trial.start(_PLAIN), progress))
        )
        started = time.perf_counter()
        found = yield from numbers_of(trial.start(Compute(device, trial.precision)), progress)
    except Exception as error:  # whatever it is, it belongs in the report
        cause = str(error).partition("\n")[0][:200].replace(str(Path.home()), "~")
        return Check(trial.name, False, f"{type(error).__name__}: {cause}")
    if len(found) != len(expected) or not len(found):
        return Check(trial.name, False, f"{len(found):,} numbers, where the CPU gave {len(expected):,}")
    worst = float((abs(found - expected) / abs(expected).clip(1)).max())
    detail = f"{counted(len(found), 'number')}, off by {worst:.1e} (limit {trial.tolerance:g})"
    return Check(trial.name, worst <= trial.tolerance, f"{detail}, {time.perf_counter() - started:.1f} s")


def numbers_of(job: Job, progress: Progress) -> Steps[np.ndarray]:
    """The numbers in every training step's event, and in the last event of each other kind."""
    kept = {}
    try:
        for event in job:
            kept[type(event), event.step if isinstance(event, StepDone) else 0] = event
            yield progress
    finally:
        job.close()
    return np.array(list(_floats(list(kept.values())))).clip(-1e30, 1e30)  # a banned token scores -inf


def _floats(value: object) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, np.ndarray):
        yield from value.ravel().tolist() if value.dtype.kind == "f" else ()
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _floats(each)
    elif is_dataclass(value):
        for field in fields(value):
            if not any(word in field.name for word in _NOT_COMPARED):
                yield from _floats(getattr(value, field.name))


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not found"


def _describe(device: torch.device) -> dict[str, str]:
    processor = processor_name() or platform.processor()
    instructions = torch.backends.cpu.get_cpu_capability()
    system = {
        "Clozelab": __version__,
        "Python": f"{platform.python_version()} on {platform.platform()}",
        "Libraries": ", ".join(f"{name} {_version(name)}" for name in ("torch", "tokenizers", "onnxruntime")),
        "Processor": f"{processor}, {instructions}, {torch.get_num_threads()} threads",
        "Memory": file_size(psutil.virtual_memory().total),
        "Device": f"{devices.device_name(device)}, {file_size(devices.free_memory(device))} free",
        "bfloat16": "yes" if devices.has_bfloat16(device) else "no",
    }
    return system | ({"Note": advice} if (advice := devices.idle_gpu_advice()) else {})
