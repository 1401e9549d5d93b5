"""Makes torch report another processor, so that Clozelab takes that one's paths. Use it in a new process."""

import torch

_AVX512, _BFLOAT16 = {"avx512_f": True}, {"avx512_f": True, "avx512_bf16": True}
PROCESSORS = {
    "intel": {"cpu_name": "Intel Core i5-8250U"},
    "intel-avx512": {"cpu_name": "Intel Xeon Platinum 8375C"} | _AVX512,
    "intel-bfloat16": {"cpu_name": "Intel Xeon Platinum 8488C"} | _BFLOAT16,
    "amd": {"cpu_name": "AMD Ryzen 5 5600U"},
    "amd-avx512": {"cpu_name": "AMD EPYC 9R14"} | _AVX512,
    "amd-bfloat16": {"cpu_name": "AMD Ryzen 7 7840U"} | _BFLOAT16,
    "apple": {"cpu_name": "Apple M2"},
}


def pretend(name):
    torch.cpu.get_capabilities = lambda: PROCESSORS[name]
