"""Makes torch report another processor, so that Clozelab takes that one's paths.

`python -m tests.support.processors NAME MODEL FOLDER` exports a model, and runs a job of each kind. It prints
their numbers, and the operators that they used.
"""

import json
import sys
from pathlib import Path

import torch

_AVX512, _BFLOAT16 = {"avx512_f": True}, {"avx512_f": True, "avx512_bf16": True}
PROCESSORS = {
    "intel": {"cpu_name": "Intel Core i5-8250U"},
    "intel-avx512": {"cpu_name": "Intel Xeon Platinum 8375C"} | _AVX512,
    "intel-bfloat16": {"cpu_name": "Intel Xeon Platinum 8488C"} | _BFLOAT16,
    "amd": {"cpu_name": "AMD Ryzen 5 5600U"},
    "amd-avx512": {"cpu_name": "AMD EPYC 9R14"} | _AVX512,
    "amd-bfloat16": {"cpu_name": "AMD Ryzen 7 7840U"} | _BFLOAT16,
    "apple": {"cpu_name": "Apple M2"},  # its torch has neither MKL nor oneDNN, and no FBGEMM
}
used, tried, checking = set(), set(), []


class Watched:
    """Stands for a library of operators, or for one of them, and notes each call."""

    def __init__(self, real, name, is_absent):
        self._real, self._name, self._is_absent = real, name, is_absent

    def __getattr__(self, part):
        if self._is_absent:
            raise AttributeError(part)
        return Watched(getattr(self._real, part), self._name + f".{part}" * (part != "default"), False)

    def __call__(self, *given):
        x, weight, *_ = given
        how = " in bfloat16" * (x.dtype == torch.bfloat16)
        if self._name == "mkldnn._linear_pointwise" and not how:
            how = " packed" if weight.is_mkldnn else " in training" if weight.requires_grad else " plain"
        (tried if checking else used).add(self._name + how)
        return self._real(*given)


def pretend(name):
    from core.nn import fast_paths

    torch.cpu.get_capabilities = lambda: PROCESSORS[name]
    torch.backends.mkldnn.enabled = name != "apple"
    for library in ("mkl", "mkldnn", "quantized"):
        setattr(torch.ops, library, Watched(getattr(torch.ops, library), library, name == "apple"))

    def passes(*given, real=fast_paths.passes, **named):
        checking.append(True)
        try:
            return real(*given, **named)
        finally:
            checking.pop()

    fast_paths.passes = passes


def main(name, model, folder):
    import clozelab
    from core.doctor.examination import numbers_of
    from core.doctor.samples import Samples
    from core.doctor.trials import trials
    from core.jobs.events import Progress
    from core.nn.devices import trains_in_bfloat16
    from core.storage.compute import Compute
    from tests.support.jobs import value_of

    pretend(name)
    clozelab.export(model, out=Path(folder, "shipped"))  # first, while no fast path has checked itself
    numbers = {}
    for trial in trials(Samples(Path(folder)), "cpu"):
        found = value_of(numbers_of(trial.start(Compute("cpu", trial.precision)), Progress("")))
        numbers[trial.name] = [trial.tolerance, found.tolist()]
    bfloat16 = trains_in_bfloat16(Compute("cpu", "fast"))
    print(json.dumps({"numbers": numbers, "used": [*used], "tried": [*tried], "bfloat16": bfloat16}))


if __name__ == "__main__":
    from core.jobs.tuning import tune_torch

    tune_torch()
    main(*sys.argv[1:])
