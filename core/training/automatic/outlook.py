"""What Automatic will download, and roughly how long it will take, before any model is here."""

from dataclasses import replace
from functools import partial

from core.jobs.events import Job, Unavailable, last_of, quietly
from core.jobs.wording import duration, file_size
from core.models.config import ModelConfig
from core.models.sources.catalogue import find_preset
from core.models.sources.locating import find_folder
from core.nn.devices import choose_device
from core.tasks.registry import TASKS
from core.training.automatic.planning import Choice, choose, tokens_in
from core.training.events import Forecast, Outlook
from core.training.finetuning.forecast import Workload, forecast, workload
from core.training.finetuning.settings import Finetuning
from core.training.finetuning.splits import Splits, read_splits

_SECONDS_TO_FIT, _WEIGHTS_A_SECOND = 3.0, 12_000  # the linear models; the latter counts examples × labels


def _shape(name: str) -> ModelConfig:
    preset = find_preset(name)
    assert preset
    assert preset.kind
    blocks, width, vocabulary = preset.shape
    return ModelConfig(
        stored={},
        kind=preset.kind,
        vocabulary=vocabulary,
        width=width,
        blocks=blocks,
        decoder_blocks=blocks * preset.translates,
        heads=width // 64,
        head_width=64,
        inner_width=4 * width,
        max_tokens=512,
    )


def _work(request: Finetuning, splits: Splits, held: int) -> Workload:
    config, labels = _shape(request.model), len(splits.files[0].label_counts)
    return workload(
        TASKS[request.task],
        request.recipe,
        config,
        lambda texts: list(map(tokens_in, texts)),
        2,
        splits.training,
        held,
        choose_device(request.compute),
        partial(request.plan, config, labels, is_short=False),
    )


def outlook(request: Finetuning, splits: Splits, choice: Choice) -> Outlook:
    first, examples = choice.models[0], splits.files[0].examples
    held = sum(len(each.examples) for each in splits.validation)
    if not choice.compares:
        seconds, does = _work(replace(request, model=first), splits, held).seconds, f"fine-tune {first}"
    else:
        whole = replace(splits, training=examples)
        works = [_work(choice.stage(request, each, None), whole, 0) for each in choice.models]
        scores = len(examples) * len(splits.files[0].label_counts)
        seconds = (
            works[0].seconds_to_read + _SECONDS_TO_FIT + choice.scored_folds * scores / _WEIGHTS_A_SECOND / 2
        )
        does = f"compare a bag of words with {first}, frozen"
        if choice.fine_tunes:
            share = choice.passes - choice.retrains
            seconds += share * sum(each.seconds for each in works) + choice.retrains * works[-1].seconds
            does += " and fine-tuned" + "".join(f", and with {each}" for each in choice.models[1:])
    absent = [preset for each in choice.models if not find_folder(each) and (preset := find_preset(each))]
    size = sum(each.download_bytes for each in absent)
    fetches = f"It first downloads {' and '.join(each.name for each in absent)} ({file_size(size)})."
    sentence = f"Automatic will {does}, in about {duration(seconds)}. {fetches * bool(absent)}".strip()
    return Outlook(sentence, seconds)


def look_ahead(request: Finetuning) -> Job:
    splits = yield from quietly(read_splits(request))
    yield outlook(request, splits, choose(request, splits))


def forecast_automatic(request: Finetuning) -> Job:
    """That of its first fold, with the time of the whole. It has no one number of steps."""
    splits = yield from quietly(read_splits(request))
    choice = choose(request, splits)
    if not find_folder(model := choice.models[0]):
        yield Unavailable(f"The checks count tokens, so they need {model}. Start downloads it.")
        return
    first = choice.stage(request, model, 0) if choice.compares else replace(request, model=model)
    found = yield from last_of(forecast(first), Forecast)
    yield replace(found, steps=0, seconds=outlook(request, splits, choice).seconds)
