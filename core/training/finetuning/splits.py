"""A run's files, read and divided into examples that train, that validate, and that test."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from core.data.examples import Example, LabelledData, fingerprint
from core.data.files.sources import Source, check_source, parts_of, source_checksum, source_name
from core.data.forms.classes import CLASSES
from core.data.forms.form import DataForm
from core.data.joining import check_alike
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.data.splits import folds_of, hold_out, split_off
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps, quietly
from core.jobs.wording import counted
from core.storage.runs import Run
from core.tasks.registry import TASKS
from core.tasks.seen import not_trained_on
from core.training.finetuning.settings import Finetuning

_FEWEST_TO_HALVE = 6


@dataclass(frozen=True)
class Splits:
    files: Sequence[LabelledData]  # the training file, then the validation files
    training: Sequence[Example]
    validation: Sequence[LabelledData]


def read_splits(request: Finetuning, recorded: Sequence[Mapping[str, Any]] = ()) -> Steps[Splits]:
    """`recorded` is what a run that is being resumed wrote about its files."""
    form, files = TASKS[request.task].form, list[LabelledData]()
    for index, path in enumerate((request.source, *request.validation)):
        if recorded:
            files.append((yield from _read_as_before(path, request, recorded[index], borrowed=index > 0)))
        else:
            options = request.reading_for(validation=index > 0)
            files.append((yield from read_examples(path, options, form, borrowed=index > 0)))
        if not index:
            form.check(files[0])
        check_alike(files[0], files[-1])
    data, *others = files
    if others:
        return Splits([data, *others], data.examples, others)
    if request.fold:
        fold, count = request.fold
        training, held = split_off(
            data.examples, folds_of(data.examples, count, request.recipe.seed, form), fold
        )
    else:
        training, held = hold_out(data.examples, request.validation_share, request.recipe.seed, form)
    return Splits([data], training, [replace(data, examples=tuple(held))] if held else [])


def read_test(request: Finetuning, splits: Splits) -> Steps[LabelledData | None]:
    """Without those of its examples that also train or choose the model."""
    if not request.test:
        return None
    options, form = replace(request.reading, split=request.test_split), TASKS[request.task].form
    data = yield from read_examples(request.test, options, form, borrowed=True)
    check_alike(splits.files[0], data)
    return (yield from unseen_part(data, [each for own in splits.files[:2] for each in own.examples], form))


def unseen_part(data: LabelledData, seen: Sequence[Example], form: DataForm) -> Steps[LabelledData]:
    known, name = {(fingerprint(each), form.split_key(each)) for each in seen}, source_name(data.source)
    fresh = tuple(each for each in data.examples if (fingerprint(each), form.split_key(each)) not in known)
    if not fresh:
        raise ClozelabError(
            f"Every example of {name} is also in the training or validation data, so it gives no score."
        )
    if left_out := len(data.examples) - len(fresh):
        yield Notice(
            f"{name} shares {counted(left_out, 'example')} with the training or validation data. The score "
            "is that of the others.",
            warning=False,
        )
    return replace(data, examples=fresh)


def _read_as_before(
    path: Source, request: Finetuning, recorded: Mapping[str, Any], *, borrowed: bool
) -> Steps[LabelledData]:
    """A later release may guess otherwise, and a run must go on with the examples that it began with."""
    form, before = TASKS[request.task].form, ReadOptions.of_stored(recorded["columns"])
    for options in (
        request.reading_for(validation=borrowed),
        replace(before, documents="blank") if "documents" in form.own_options and not before.text else before,
    ):
        # For classes, `whole_labels` only lifts a refusal. For several labels, it would change them.
        whole_labels = options.whole_labels or form is CLASSES
        lenient = replace(options, whole_labels=whole_labels, allow_skipping=True)
        with suppress(ClozelabError):
            data = yield from quietly(read_examples(path, lenient, form, borrowed=borrowed))
            if len(data.examples) == recorded["examples"] and data.found.columns == before.columns:
                return data
    raise ClozelabError(
        f"{source_name(path)} no longer gives the {recorded['examples']:,} examples that the run began with, "
        "since an earlier Clozelab read it differently. The run's saved model still opens. To train, run it "
        "again."
    )


def validation_and_test(
    request: Finetuning, splits: Splits
) -> Steps[tuple[Sequence[LabelledData], Sequence[Example]]]:
    """The test is the test file; or a second validation file; or else half of what is held out."""
    validation, test = splits.validation, (yield from read_test(request, splits))
    if not validation:
        yield Notice(
            "Nothing is held out for validation, so the last step's model is kept.", request.estimates
        )
    elif not request.validation:
        held, form = validation[0].examples, TASKS[request.task].form
        everything = len(splits.files[0].examples)
        share = len(held) / everything
        said = f"{len(held):,} of {everything:,} examples are held out for validation ({share:.0%})."
        if request.estimates and not test and len(held) >= _FEWEST_TO_HALVE:
            first, second = split_off(held, folds_of(held, 2, request.recipe.seed, form), 1)
            if second:
                yield Notice(
                    f"{said} Half of them choose the checkpoint, and the others give its score.", False
                )
                return [replace(validation[0], examples=tuple(first))], second
        yield Notice(said, False)
    elif request.estimates and not test and len(validation) > 1:
        with suppress(ClozelabError):
            seen = [*splits.training, *validation[0].examples]
            test = yield from quietly(unseen_part(validation[1], seen, TASKS[request.task].form))
    return validation, test.examples if test else ()


def describe_test(request: Finetuning) -> dict[str, str]:
    return {"test_sha256": source_checksum(request.test)} if request.test else {}


def _has_its_test(request: Finetuning, record: Mapping[str, Any]) -> bool:
    with suppress(ClozelabError, OSError):
        return describe_test(request).items() <= record.items()
    return False


def check_data_unchanged(original: Finetuning, record: Mapping[str, Any]) -> None:
    if not _has_its_test(original, record):
        raise ClozelabError(
            f"{source_name(original.test)} has changed or moved since the run began. "
            "Put it back, or run again."
        )
    for source, used in zip((original.source, *original.validation), record["data"], strict=True):
        check_source(source)
        if source_checksum(source) != used["sha256"]:
            files = " or ".join(map(str, parts_of(source)))
            raise ClozelabError(
                f"{files} has changed since the run began. Put the old file back, or run again."
            )


class RunData(NamedTuple):
    training: Sequence[Example] = ()
    validation: Sequence[Example] = ()
    test: Sequence[Example] = ()


def data_of_run(record: Mapping[str, Any]) -> Steps[RunData | None]:
    """The examples of a fine-tuning run. None if its files have changed or moved."""
    if "train" not in record.get("request", {}) or "tasks" in record:
        return RunData()
    try:
        request = Finetuning.of_run(record)
        request = replace(request, validation_share=0) if "automatic" in record else request
        if not _has_its_test(request, record):
            request = replace(request, test=(), test_split=None, estimates=False)
        check_data_unchanged(request, record)
        splits = yield from quietly(read_splits(request, record["data"]))
        validation, test = yield from quietly(validation_and_test(request, splits))
    except (ClozelabError, OSError):
        return None
    return RunData(splits.training, validation[0].examples if validation else (), test)


def never_met(run: Run | None, examples: Sequence[Example], name: str) -> Steps[Sequence[Example]]:
    """Those that neither trained nor chose a run's model. Its fingerprints serve if its file has moved."""
    if run is None:
        return examples
    fresh, own = (yield from not_trained_on(run, examples)), (yield from data_of_run(run.record))
    chose = set(map(fingerprint, own.validation if own else ()))
    fresh = [each for each in (examples if fresh is None else fresh) if fingerprint(each) not in chose]
    if examples and not fresh:
        raise ClozelabError(f"Every example of {name} trained or chose “{run.name}”, so it gives no score.")
    if left_out := len(examples) - len(fresh):
        said = f"{name}: {counted(left_out, 'example')} trained or chose “{run.name}”"
        yield Notice(f"{said}, and only the others are scored.", warning=False)
    return fresh
