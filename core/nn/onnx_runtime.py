"""The one place that imports ONNX Runtime, because its telemetry must be off before it starts."""

import os
from functools import cache
from importlib import import_module
from threading import Event
from typing import Any

# One pool of threads is a quarter faster, but binds the whole process for good. The library never sets this.
shared_threads = Event()


@cache
def onnx_runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or it stores an id of this computer, and uploads events
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()  # for a caller that imported it first, and for Windows' own tracing
    return runtime
