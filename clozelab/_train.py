"""Fine-tuning, pre-training, and going on with a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from clozelab._model import ModelOrName, named
from clozelab._options import (
    ComputeOptions,
    DataOptions,
    File,
    Files,
    check_options,
    compute_of,
    data_files,
    existing,
    only,
    path_of,
    reading_of,
)
from clozelab._result import Result, table
from clozelab._running import Interrupted, Runner, explained, training
from core.data.corpora.documents import Source
from core.data.corpora.paragraphs import DIVISIONS
from core.data.options import check_encoding
from core.jobs.errors import ClozelabError
from core.models.new.shapes import SIZES
from core.storage.runs import Run, check_run_target
from core.tasks.objectives.specs import OBJECTIVES
from core.text.corruption import Corruption
from core.training.events import Trained, Validation
from core.training.pretraining.requests import PretrainRequest
from core.training.pretraining.settings import STARTS
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, ResumeRequest, TrainingRequest


class _RecipeOptions(TypedDict, total=False):
    epochs: float | None
    max_steps: int | None
    batch_size: int
    accumulation: int
    learning_rate: float | None
    schedule: str
    warmup: float
    weight_decay: float
    clip_norm: float
    max_length: int | None
    stride: int | None
    prefix: str
    freeze: str
    freeze_layers: int | None
    lora_rank: int
    random_start: bool
    new_head: bool
    class_weights: bool
    patience: int
    validations: int | None
    save_every: int | None
    seed: int


class _FinetuneOptions(_RecipeOptions, DataOptions, ComputeOptions, total=False):
    pass


class _ShapeOptions(TypedDict, total=False):
    blocks: int | None
    width: int | None
    heads: int | None
    vocabulary: int | None
    length: int | None


class _BudgetOptions(TypedDict, total=False):
    minutes: float | None
    max_steps: int | None
    batch_size: int | None
    accumulation: int
    learning_rate: float | None
    validation_share: float
    snapshot_megabytes: int
    seed: int


class _PretrainOptions(_ShapeOptions, _BudgetOptions, ComputeOptions, total=False):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class Training(Result):
    """`rows` has the loss and learning rate of each step."""

    run: Path
    checkpoint: Path
    ending: str
    steps: int
    final_loss: float
    seconds: float
    best_step: int
    validation: Sequence[Validation]
    tokens: int
    baselines: Mapping[str, Mapping[str, float]]

    def _repr_html_(self) -> str:
        rows = [
            dict(zip(("", "value"), line.split("  ", 1), strict=False)) for line in self._text.splitlines()
        ]
        return Result(rows=rows, notices=self.notices)._repr_html_()


@dataclass(frozen=True, kw_only=True, repr=False)
class Pretraining(Training):
    tokens_per_second: float
    validation_loss: float | None
    unigram_loss: float | None


_Training = TypeVar("_Training", bound=Training)


@explained
def finetune(
    model: ModelOrName,
    *,
    task: str,
    train: Files,
    validation: Files = (),
    validation_share: float = FinetuneRequest.validation_share,
    validation_split: str | None = None,
    out: File | None = None,
    **options: Unpack[_FinetuneOptions],
) -> Training:
    """Train a model for a task, and save it as a run."""
    check_options(options, _FinetuneOptions)
    (name, compute), runner = named(model, options), Runner()
    reading, recipe = reading_of(options), Recipe(**only(options, _RecipeOptions))
    first, *more = data_files(train)
    request = FinetuneRequest(
        name,
        first,
        existing(validation),
        validation_share,
        reading,
        recipe,
        _new_run(out),
        compute,
        task,
        more_train=tuple(more),
        validation_split=validation_split,
    )
    runner.fetch(name)
    return _resumable(runner.finished(_train(request, runner)))


@explained
def pretrain(
    *,
    objective: str,
    corpus: Files = (),
    validation: Files = (),
    documents: str = "auto",
    encoding: str | None = None,
    size: str | None = None,
    tokenizer: File = "",
    model: ModelOrName = "",
    start: str = STARTS[0],
    dropout: float = 0.0,
    rate: float = Corruption.rate,
    shares: Sequence[float] = Corruption.shares,
    span: float | None = None,
    out: File | None = None,
    **options: Unpack[_PretrainOptions],
) -> Pretraining:
    """Pre-train a new model on plain text, or go on from a checkpoint."""
    check_options(options, _PretrainOptions)
    (base, compute), runner = named(model, options), Runner()
    sizes = {name: value for name, value in only(options, _ShapeOptions).items() if value is not None}
    for name, value, choices in (("size", size or "tiny", SIZES), ("documents", documents, DIVISIONS)):
        if value not in choices:
            raise ClozelabError(f"{name} must be one of {', '.join(choices)}, not “{value}”.")
    if len(shares) != 3:
        raise ClozelabError("shares needs three numbers: masked, random and kept.")
    check_encoding(encoding)
    if base and (size or sizes.keys() - {"length"}):
        raise ClozelabError(
            "A model to go on from has its own size. Of the size's options, give only --length."
        )
    if tokenizer and "vocabulary" in sizes:
        raise ClozelabError(
            "--vocabulary is the size of a new tokenizer, so it does not go with --tokenizer."
        )
    if base and (dropout or start != STARTS[0]):
        raise ClozelabError("--start and --dropout are for a new model, so they do not go with --model.")
    corruption = Corruption(rate, (shares[0], shares[1], shares[2]), span)
    for name in ("rate", "shares", "span"):
        users = [spec.name for spec in OBJECTIVES.values() if name in spec.settings]
        if (
            objective in OBJECTIVES
            and objective not in users
            and getattr(corruption, name) != getattr(Corruption, name)
        ):
            raise ClozelabError(f"--{name} does nothing for {objective}. It is for {', '.join(users)}.")
    request = PretrainRequest(
        objective,
        Source(existing(corpus), documents, encoding),
        existing(validation),
        replace(SIZES[size or ("mini" if base else "tiny")], **sizes),
        corruption,
        str(tokenizer),
        base,
        start,
        dropout=dropout,
        out=_new_run(out),
        compute=compute,
        **only(options, _BudgetOptions),
    )
    if base or tokenizer:
        runner.fetch(base or str(tokenizer), tokenizer_only=not base)
    result = runner.finished(_train(request, runner))
    assert isinstance(result, Pretraining)
    return _resumable(result)


@explained
def resume(run: File, **options: Unpack[ComputeOptions]) -> Training:
    """Go on with a run that was stopped or cut off."""
    check_options(options, ComputeOptions)
    runner = Runner()
    return _resumable(runner.finished(_train(ResumeRequest(path_of(run), compute_of(options)), runner)))


def _new_run(out: File | None) -> Path | None:
    if out is None:
        return None
    check_run_target(path_of(out))
    return path_of(out)


def _resumable(result: _Training) -> _Training:
    """A loop over several runs must not go on after Ctrl+C, as if this one had finished."""
    if result.ending == "stopped":
        raise Interrupted(
            f"Stopped at step {result.steps:,}. To go on: clozelab.resume({str(result.run)!r})", result
        )
    return result


def _train(request: TrainingRequest, runner: Runner) -> Training:
    with training() as control:
        trained = runner.last(request.run(control), Trained)
    run = Run.open(trained.run)
    fields: dict[str, Any] = vars(trained) | {
        "rows": [row for row in run.metrics() if "validation" not in row]
    }
    lines: list[tuple[str, object]] = [
        ("Run", trained.run),
        ("Checkpoint", trained.checkpoint),
        ("Steps", f"{trained.steps:,} in {trained.seconds:.1f} s ({trained.ending})"),
        ("Final loss", f"{trained.final_loss:.4f}"),
    ]
    for each in trained.validation:
        scores = ", ".join(
            f"{name} {value:.4f}" for name, value in {"loss": each.loss, **each.metrics}.items()
        )
        lines.append(
            ("Held out" if each.held_out else Path(each.file).name, f"{scores} (step {trained.best_step:,})")
        )
    if "objective" not in run.record:
        lines += [
            (way.capitalize(), f"{metric} {value:.4f}")
            for metric, ways in trained.baselines.items()
            for way, value in ways.items()
        ]
        return Training(**fields, _text=table(lines))
    guesses, speed = trained.baselines.get("loss", {}), trained.tokens / trained.seconds
    lines += [(f"By {name}", f"loss {loss:.4f}") for name, loss in guesses.items()]
    return Pretraining(
        **fields,
        tokens_per_second=speed,
        validation_loss=next((each.loss for each in trained.validation), None),
        unigram_loss=guesses.get("token frequencies"),
        _text=table([*lines, ("Speed", f"{speed:,.0f} tokens/s")]),
    )
