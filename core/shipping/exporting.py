"""The job that exports a model, in either format. The folder appears only once it is whole and checked."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from core.data.examples import spread
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.wording import file_size
from core.models.checkpoints import Checkpoint
from core.models.in_hand import save_in_hand
from core.models.model import Model
from core.models.sources.locating import weight_paths
from core.shipping.graphs import graph_of
from core.shipping.measuring import agreement_of, answers_of
from core.shipping.onnx_export import write_onnx
from core.shipping.quantising import quantise
from core.shipping.results import FILE, Exported, Wanted, measured_texts
from core.shipping.texts import texts_for
from core.storage.files import staged_folder
from core.storage.runs import Run
from core.tasks.spec import agreement_figure
from core.training.model_card import model_card, plain_card

_TIMED, _GOOD_AGREEMENT = 50, 0.95


def export_folder(source: Path, name: str, run: Run | None, wanted: Wanted) -> Job:
    target, measured = wanted.folder.absolute(), ""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ClozelabError(f"{target} already exists. Choose a new name for the exported folder.")
    yield Progress(f"Loading {name}")
    model = Checkpoint(source, name).load(torch.device("cpu"))  # so a damaged one is never copied either
    with staged_folder(target) as staged:
        if wanted.format == "onnx":
            result, measured = yield from _to_onnx(model, run, staged, wanted)
        else:
            for path in source.iterdir():
                yield Progress(f"Exporting {path.name}")
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, staged / path.name)
            card = model_card(run) if run else plain_card(model)
            (staged / "README.md").write_text(card, encoding="utf-8")
            result = Exported(
                target / "model.safetensors", bytes=sum(each.stat().st_size for each in weight_paths(source))
            )
        if target.is_dir():
            target.rmdir()
    yield Notice(f"Exported to {target}. {measured}".strip(), warning=False)
    yield result


def _to_onnx(model: Model, run: Run | None, folder: Path, wanted: Wanted) -> Steps[tuple[Exported, str]]:
    """The result, and a sentence on what was measured."""
    graph = graph_of(model)
    texts, are_seen = yield from texts_for(model, run, wanted.data)
    difference, session = yield from write_onnx(graph, run, folder)
    timed = texts if wanted.is_compact else spread(texts, _TIMED)
    answers, alike = (yield from answers_of(graph, folder, timed, session)), None
    del session  # on Windows, the weights that it maps could not be replaced
    said = f"In ONNX Runtime it is within {difference:.1e} of Clozelab's own answers."
    if wanted.is_compact:
        yield Progress("Rounding the weights to 8 bits")
        quantise(folder / FILE)
        exact, answers = answers, (yield from answers_of(graph, folder, texts))
        alike = agreement_of(graph, exact, answers)
        figure = agreement_figure(alike, is_number=len(model.config.labels) == 1)
        where = measured_texts(len(texts), are_seen=are_seen)
        said = f"It has 8-bit weights. Its agreement with the 32-bit model is {figure}, on {where}."
        if alike < _GOOD_AGREEMENT and len(texts) >= _TIMED:
            yield Notice(
                "Rounding changes many of this model's answers. Measure its score before you ship it."
            )
    with (folder / "README.md").open("a", encoding="utf-8") as card:
        card.write(f"\n{said}\n")
    result = Exported(wanted.folder.absolute() / FILE, difference, answers.bytes, answers.milliseconds, alike)
    return (
        result,
        f"{said} It takes {file_size(answers.bytes)}, and {answers.milliseconds:.1f} ms for a text.",
    )


def export_in_hand(model: Model, wanted: Wanted) -> Job:
    """For a loaded model whose own folder has changed."""
    with TemporaryDirectory(prefix="clozelab-export-", ignore_cleanup_errors=True) as name:
        save_in_hand(model, Path(name))
        yield Notice(f"{model.folder} has changed, so the model is exported as it was loaded.", warning=False)
        yield from export_folder(Path(name), model.name, None, wanted)
