"""A loaded model whose folder has since been saved over or removed. Only memory holds it now."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from core.jobs.errors import ClozelabError
from core.models.checkpoints import save_checkpoint
from core.models.config import Head
from core.models.model import Model
from core.models.packing import layers_to_pack
from core.models.pooling import Pooling, read_pooling
from core.models.shared import is_outdated
from core.models.sources.sentence_modules import save_sentence_files
from core.nn.fast.packed import Packed

_SCALE = 2.0**60  # a power of two rounds nothing, and beside weights this large the bias vanishes


def pooling_of(model: Model) -> Pooling:
    if not is_outdated(model):
        return read_pooling(model.folder)
    with TemporaryDirectory() as name:
        model.tokenizer.save(Path(name))
        save_sentence_files(model.sentence_files, Path(name))
        return read_pooling(Path(name))


@torch.no_grad()
def save_in_hand(model: Model, folder: Path) -> None:
    """A packed layer keeps no plain matrix, but multiplying it by the identity gives that matrix back."""
    if model.precision not in (None, "exact"):
        raise ClozelabError(
            f"{model.folder} has changed since {model.name} was loaded, and the loaded weights are rounded "
            f"({model.precision}). Load it again."
        )
    weights = model.state_dict()
    for module, _, names, _ in layers_to_pack(model):
        if isinstance(module, Packed) and weights[names[0]].is_meta:
            matrix = module.packed(_SCALE * torch.eye(weights[names[0]].shape[1])).T / _SCALE
            weights |= zip(names, matrix.split([len(weights[name]) for name in names]), strict=True)
    plain = Model(model.name, model.config, model.tokenizer, map(Head, model.heads))
    plain.load_state_dict({name: each.contiguous() for name, each in weights.items()}, assign=True)
    plain.sentence_files = model.sentence_files
    save_checkpoint(plain, folder)
