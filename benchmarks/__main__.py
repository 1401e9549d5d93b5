"""Times Clozelab's real jobs beside their peers, and prints a Markdown table: `make bench`."""

import argparse
import gc
import sys
from importlib import import_module

from benchmarks.apart import PLAIN_ENVIRONMENT, dismiss_peers
from benchmarks.inputs import scratch
from benchmarks.timing import Options
from core.jobs.errors import ClozelabError
from core.jobs.tuning import tune_torch
from core.nn.onnx_runtime import shared_threads

_MODULES = {
    "five_strategies": "inference",
    "one_strategy": "inference",
    "prompts": "inference",
    "fill_mask": "inference",
    "long_mask": "processes",
    "vectors": "encoders",
    "predict": "encoders",
    "audit": "encoders",
    "pairs": "probing",
    "head_maps": "probing",
    "fast_modules": "fast_modules",
    "finetune": "training",
    "whole_run": "training",
    "pretrain": "training",
    "topics": "exploring",
    "explore": "exploring",
    "launch": "processes",
    "memory": "processes",
    "neighbour": "processes",
    "host": "remote",
    "growth": "growth",
    "window": "window",
    "large_set": "window",
}
_REAL_ONLY = (
    "prompts",
    "whole_run",
    "host",
    "window",
    "long_mask",
    "head_maps",
    "large_set",
    "fast_modules",
    "topics",
    "explore",
    "vectors",
    "predict",
    "audit",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default, all of: {', '.join(_MODULES)}")
    parser.add_argument("--rounds", type=int, default=Options.rounds)
    parser.add_argument("--device", choices=("cpu", "cuda"), default=Options.device)
    parser.add_argument(
        "--random", action="store_true", help="random weights and text: no network, and no Qt"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(_MODULES):
        parser.error(f"there is no benchmark {min(unknown)}")
    if arguments.random:  # on a GPU, transformers would download kernels
        PLAIN_ENVIRONMENT["USE_HUB_KERNELS"] = "NO"
    tune_torch()
    shared_threads.set()
    scratch()
    options = Options(arguments.rounds, arguments.device, arguments.random)
    print("| Work | Clozelab | Peer | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for name in arguments.names or [
        each for each in _MODULES if each not in _REAL_ONLY or not options.random
    ]:
        try:
            getattr(import_module(f"benchmarks.{_MODULES[name]}"), name)(options)
        except ClozelabError as error:
            sys.exit(f"{name}: {error}")
        dismiss_peers()
        gc.collect()


if __name__ == "__main__":
    main()
