"""Decoding and filling a mask, as the window's own jobs with their traces."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

import torch

from benchmarks.apart import peer
from benchmarks.inputs import MASKED, PROMPT, TRANSLATION, model_name, scratch
from benchmarks.timing import Options, race, remark, report
from core.decoding.requests import GenerateRequest
from core.decoding.strategies import DEFAULT_STRATEGIES, Strategy
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.storage.compute import Compute

_TOKENS = 64


def _writers(
    folder: str, prompt: str, strategies: Sequence[Strategy], options: Options
) -> dict[str, Callable[[int], object]]:
    def write(precision: str, tokens: int) -> None:
        compute = Compute(options.device, precision)
        deque(
            GenerateRequest(
                folder, prompt, tuple(strategies), tokens, tokens, compute=compute, trees=True
            ).run(),
            0,
        )

    return {precision: partial(write, precision) for precision in ("exact", "fast")}


def _race(writers: dict[str, Callable[[int], object]], options: Options) -> dict[str, Sequence[float]]:
    for write in writers.values():
        write(4)
    return race({name: partial(write, _TOKENS) for name, write in writers.items()}, options)


def _ctranslate2(
    folder: str, precision: str, strategies: int, options: Options
) -> dict[str, Callable[[int], object]]:
    try:
        write = peer("CTranslate2", folder, scratch() / "converted", precision, options.device)
    except (ImportError, ValueError, RuntimeError) as error:
        remark(f"CTranslate2 {precision} was not run: {error}")
        return {}
    return {precision: partial(write, PROMPT, slice(strategies))}


def five_strategies(options: Options) -> None:
    folder, work = model_name("gpt2", options), "Five strategies, GPT-2"
    writers = _writers(folder, PROMPT, DEFAULT_STRATEGIES, options)
    writers["transformers"] = partial(peer("Writer", folder, options.device), PROMPT, slice(5))
    for precision in ("float32", "int8"):
        writers |= _ctranslate2(folder, precision, 5, options)
    seconds = _race(writers, options)
    for ours, theirs, least in (
        ("exact", "transformers", 5),
        ("fast", "transformers", 7),
        ("exact", "float32", 3.5),
        ("fast", "int8", 2),
    ):
        if theirs in seconds:
            name = theirs if theirs == "transformers" else f"CTranslate2 {theirs}"
            report(f"{work}, {ours}", name, seconds[ours], seconds[theirs], least)


def _bytes_a_second(options: Options) -> float:
    """Reading an array that is far larger than any cache."""
    values, best = torch.ones(128_000_000, device=options.device), 0.0
    for _ in range(5):
        started = time.perf_counter()
        float(values.sum())
        best = max(best, values.nbytes / (time.perf_counter() - started))
    return best


def one_strategy(options: Options) -> None:
    for work, name, prompt, index in (
        ("Greedy, GPT-2", "gpt2", PROMPT, 0),
        ("Beam 4, t5-small", "t5-small", TRANSLATION, 1),
    ):
        folder, which = model_name(name, options), slice(index, index + 1)
        writers = _writers(folder, prompt, [DEFAULT_STRATEGIES[index]], options)
        writers["transformers"] = partial(peer("Writer", folder, options.device), prompt, which)
        seconds = _race(
            writers | (_ctranslate2(folder, "int8", 1, options) if name == "gpt2" else {}), options
        )
        for precision, least in (("exact", 1.2), ("fast", 1.7)):
            report(f"{work}, {precision}", "transformers", seconds[precision], seconds["transformers"], least)
        if "int8" in seconds:
            report(f"{work}, fast", "CTranslate2 int8", seconds["fast"], seconds["int8"], None)
        if name == "gpt2":
            speed, weights = _bytes_a_second(options), _GPT2_BYTES * _TOKENS
            exact, fast = (
                weights / halved / speed / median(seconds[each])
                for each, halved in (("exact", 1), ("fast", 2))
            )
            remark(
                f"Greedy reaches {exact:.0%} (exact) and {fast:.0%} (fast) of the limit set by reading at "
                f"{speed / 1e9:.1f} GB/s"
            )


_GPT2_BYTES = 4 * (12 * 12 * 768**2 + 50_257 * 768)  # that each step reads


def fill_mask(options: Options) -> None:
    folder = model_name("bert-base-uncased", options)
    request = FillMaskRequest(folder, Passage(MASKED), Compute(options.device, "exact"), then_pack=True)
    pipeline = peer("mask_filler", folder, options.device)
    contestants = {"ours": lambda: deque(request.run(), 0), "pipeline": lambda: pipeline(MASKED)}
    race(contestants, options, 2)
    seconds = race(contestants, options, 10 * options.rounds)
    report("One fill-mask, BERT-base", "transformers' pipeline", seconds["ours"], seconds["pipeline"], 1.8)
