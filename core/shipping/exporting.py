"""The job that exports a model, in either format. The folder appears only once it is whole and checked."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress
from core.models.checkpoints import Checkpoint
from core.models.in_hand import save_in_hand
from core.models.model import Model
from core.shipping.onnx_export import FILE, write_onnx
from core.shipping.results import Exported
from core.storage.files import staged_folder
from core.storage.runs import Run
from core.training.model_card import model_card, plain_card


def export_folder(source: Path, name: str, run: Run | None, folder: Path, format: str) -> Job:
    target, within = folder.absolute(), ""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ClozelabError(f"{target} already exists. Choose a new name for the exported folder.")
    yield Progress(f"Loading {name}")
    model = Checkpoint(source, name).load(torch.device("cpu"))  # so a damaged one is never copied either
    with staged_folder(target) as staged:
        if format == "onnx":
            difference = yield from write_onnx(model, run, staged)
            result = Exported(target / FILE, difference)
            within = f" In ONNX Runtime it is within {difference:.1e} of our answers."
        else:
            for path in source.iterdir():
                yield Progress(f"Exporting {path.name}")
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, staged / path.name)
            card = model_card(run) if run else plain_card(model)
            (staged / "README.md").write_text(card, encoding="utf-8")
            result = Exported(target / "model.safetensors")
        if target.is_dir():
            target.rmdir()
    yield Notice(f"Exported to {target}.{within}", warning=False)
    yield result


def export_in_hand(model: Model, folder: Path, format: str) -> Job:
    """For a loaded model whose own folder has changed."""
    with TemporaryDirectory(prefix="clozelab-export-", ignore_cleanup_errors=True) as name:
        save_in_hand(model, Path(name))
        yield Notice(f"{model.folder} has changed, so the model is exported as it was loaded.", warning=False)
        yield from export_folder(Path(name), model.name, None, folder, format)
