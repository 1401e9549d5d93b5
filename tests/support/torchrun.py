"""torchrun with two processes, which talk only on the loopback address."""

import os
import subprocess
import sys


def under_torchrun(*words, cwd=None):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    return subprocess.run(
        [*launcher, *words], cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )
