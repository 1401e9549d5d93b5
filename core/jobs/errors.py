"""The one exception type for failures that the user can act on."""

import errno

from core.jobs.mentions import take_mentions

# Past a limit on a file's size, past a quota, and on a read-only disk. These may name no file.
_FAILED_WRITES = (errno.EFBIG, errno.EDQUOT, errno.EROFS)
_UNLOADED_DLL = (126, 1114)  # Windows's codes: one that it needs is missing; one that it needs is too old
NEEDS_RUNTIME = (
    "torch needs the Microsoft Visual C++ runtime, which is missing or too old. "
    "Install it from https://aka.ms/vs/17/release/vc_redist.x64.exe, and start Clozelab again."
)


class ClozelabError(Exception):
    """An expected failure. The message says what is wrong and what to do."""

    def __init__(self, message: str) -> None:
        message, self.options = take_mentions(message)
        super().__init__(message)


def expected_message(error: BaseException) -> str | None:
    """The message for a failure that is no bug of ours, or None for one that is."""
    if isinstance(error, ClozelabError):
        return str(error)
    if is_out_of_memory(error):
        return "There is not enough memory. Choose a smaller model, batch or text, or close other programs."
    if isinstance(error, RuntimeError) and "CUDA in forked subprocess" in str(error):
        return 'A forked process cannot use its parent\'s GPU. Use multiprocessing.get_context("spawn").'
    if isinstance(error, OSError):
        if getattr(error, "winerror", None) in _UNLOADED_DLL:
            return f"{error.strerror} {NEEDS_RUNTIME}"
        where = f" ({error.filename})" if error.filename else ""
        if error.errno == errno.ENOSPC:
            return f"The disk is full{where}. Free some space and try again."
        if error.errno in _FAILED_WRITES:
            return f"A file could not be written{where}: {error.strerror}."
        if error.filename:
            return f"{error.strerror}{where}."
    return None


def is_out_of_memory(error: BaseException) -> bool:
    # torch reports it as a RuntimeError, worded differently for each device.
    wordings: tuple[str, ...] = ("out of memory", "can't allocate memory", "not enough memory")
    wordings += ("Invalid buffer size", "_STATUS_ALLOC_FAILED")  # from Metal; from cuBLAS and cuDNN
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, RuntimeError) and any(wording in str(error) for wording in wordings))
        or (type(error).__module__.startswith("onnxruntime") and "bad_alloc" in str(error))
    )


def check_range(name: str, value: float, lowest: float, highest: float) -> None:
    """Refuse a setting outside its range. NaN is outside every range."""
    if not lowest <= value <= highest:
        raise ClozelabError(f"{name} must be from {lowest:.10g} to {highest:.10g}, not {value}.")
