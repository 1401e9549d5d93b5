"""A device that computes on the CPU, refuses to be mixed with it, and counts each time that the host waits.

Registering it cannot be undone, so only a process of its own imports this.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("simulated")
DEVICE, CPU, aten = torch.device("simulated", 0), torch.device("cpu"), torch.ops.aten
_COPIES = (aten._to_copy, aten.copy_)
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)  # indices may be on the CPU
_READS_VALUES = (aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.equal, aten.nonzero)
waits = []
_tape = None  # while a graph is recorded


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        with torch.inference_mode(values.is_inference()):  # a view is of the same kind as its base
            made = torch.Tensor._make_wrapper_subclass(
                cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
            )
        made.inner = values
        return made

    def __repr__(self):
        return f"OnDevice({self.inner!r})"

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), keywords=None):
        return _run(operator, *arguments, **(keywords or {}))


def _run(operator, *arguments, **keywords):
    kind, leaves = operator.overloadpacket, tree_leaves((arguments, keywords))
    if kind in (aten.to, aten.type_as, aten.contiguous):  # under inference mode they arrive whole
        return operator.decompose(*arguments, **keywords)
    strays = [each for each in leaves if type(each) is not OnDevice and torch.is_tensor(each) and each.ndim]
    if strays and kind not in _COPIES and not (kind in _INDEXING and isinstance(arguments[0], OnDevice)):
        raise RuntimeError(f"{operator} was given tensors on two devices")
    leaves_device = torch.device(keywords.get("device") or DEVICE).type == "cpu"
    if kind in _READS_VALUES or (kind is aten._to_copy and leaves_device):
        if _tape is not None:
            raise RuntimeError(f"{operator} cannot be recorded, since the host waits for it")
        waits.append(kind)
    given, named = tree_map(
        lambda each: each.inner if isinstance(each, OnDevice) else each, (arguments, keywords)
    )
    named |= {"device": CPU} if named.get("device") else {}
    result = operator(*given, **named)
    if _tape is not None:
        _tape.append((operator, given, named, result))
    known = {id(each.inner): each for each in leaves if isinstance(each, OnDevice)}
    known |= {id(each): each for each in strays}

    def wrapped(each):
        if not torch.is_tensor(each) or leaves_device:
            return each
        return known[id(each)] if id(each) in known else OnDevice(each)

    return tree_map(wrapped, result)


_library = torch.library.Library("aten", "IMPL")
for _name in ("empty.memory_format", "empty_strided", "arange", "arange.start", "arange.start_step", "eye"):
    _packet, _, _overload = _name.partition(".")
    _operator = getattr(getattr(aten, _packet), _overload or "default")
    _library.impl(_name, lambda *given, _of=_operator, **named: _run(_of, *given, **named), "PrivateUse1")
_library.impl(
    "_copy_from", lambda source, target, *_: _run(aten.copy_.default, target, source), "PrivateUse1"
)


def record(work):
    """As a CUDA graph: a replay runs the same operators on the same memory, and no Python between them."""
    global _tape
    tape = _tape = []
    try:
        result = work()
    finally:
        _tape = None

    def replay():
        for operator, given, named, old in tape:
            for target, new in zip(tree_leaves(old), tree_leaves(operator(*given, **named)), strict=True):
                if torch.is_tensor(target) and target.data_ptr() != new.data_ptr():
                    target.copy_(new)

    return replay, result


def stand_in_for_a_gpu():
    """`auto` then chooses it."""
    from core.decoding import step_graph
    from core.nn import devices

    devices.available_devices = lambda: (DEVICE.type, "cpu")
    step_graph.RECORDERS[DEVICE.type] = record
