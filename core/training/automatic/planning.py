"""What Automatic will try, from the task, the data's language and size, and the device.

No clock decides anything here, so the same data and seed always give the same run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.baselines.problems import fits_linear_model
from core.baselines.results import SENTENCE_MODELS, TASKS_WITH_BASELINES
from core.data.examples import Example
from core.data.language import is_english
from core.jobs.errors import ClozelabError
from core.models.sources.catalogue import find_preset
from core.nn.devices import choose_device
from core.tasks.registry import TASKS
from core.training.finetuning.settings import Finetuning
from core.training.finetuning.splits import Splits
from core.training.recipe import Recipe

# For English, and for other languages
_ENCODERS = ("distilbert-base-uncased", "bert-base-multilingual-cased")
_LARGE_ENCODERS = ("roberta-base", "xlm-roberta-base")  # only a GPU trains them in minutes
_LARGE_WRITER = "flan-t5-base"
_PAIR_MODEL = "nli-MiniLM2-L6-H768"  # a sentence encoder has never read two texts together

_FOLDS, _ENOUGH = 5, 1000  # folds are scored until they hold about so many examples
_FEWEST_A_LABEL = 10  # examples; with fewer, fine-tuning gains less than cross-validation can show
_MOST_RETRAINED = 20_000  # examples; above that, one more fold adds nothing
_EPOCHS, _BUDGET = 4, 9e13  # the FLOPs of all the fine-tuning on a CPU, which two cores do in minutes
_FEWEST_READ = 4000  # examples, if the budget is less than an epoch
_CHARACTERS_A_TOKEN, _LONGEST = 4.2, 512
_BATCH_SIZE, _VALIDATIONS = 32, 8


@dataclass(frozen=True)
class Choice:
    """A run keeps it, so that it resumes alike on any computer."""

    models: tuple[str, ...]  # the first is the one that is also tried frozen
    compares: bool = False  # if not, the one model is trained as if the user had named it
    fine_tunes: bool = True
    folds: int = 1
    scored_folds: int = 1
    retrains: bool = False  # on every example, once it is chosen
    epochs: float = _EPOCHS

    @property
    def passes(self) -> float:
        """Over the training file, in one epoch of each fine-tuning."""
        return self.scored_folds * (1 - 1 / self.folds or 1) + self.retrains

    def stage(self, request: Finetuning, model: str, fold: int | None) -> Finetuning:
        """The run that fine-tunes with one fold held out; or with None, on every example."""
        recipe, compute = request.recipe, request.compute
        recipe = replace(
            recipe,
            epochs=recipe.epochs or (None if recipe.max_steps else self.epochs),
            batch_size=_BATCH_SIZE if recipe.batch_size == Recipe.batch_size else recipe.batch_size,
            freeze="embeddings" if recipe.freeze == "none" and not recipe.lora_rank else recipe.freeze,
            validations=recipe.validations or _VALIDATIONS,
        )
        return replace(
            request,
            model=model,
            recipe=recipe,
            compute=replace(compute, precision="fast") if compute.precision == "auto" else compute,
            validation=request.validation[:1],
            validation_share=0,
            fold=None if fold is None else (fold, self.folds),
            test=(),
            test_split=None,
            always_probes=model == self.models[0],
            calibrates=False,
            compares=False,
            estimates=False,
        )


def choose(request: Finetuning, splits: Splits) -> Choice:
    spec, recipe, examples = TASKS[request.task], request.recipe, splits.files[0].examples
    count, labels = len(examples), len(splits.files[0].label_counts) or 1
    has_gpu, foreign = choose_device(request.compute).type == "cuda", not is_english(examples)
    if request.task not in TASKS_WITH_BASELINES:
        if spec.model in _ENCODERS:
            return Choice(((_LARGE_ENCODERS if has_gpu else _ENCODERS)[foreign],))
        return Choice((_LARGE_WRITER if has_gpu and spec.name == "seq2seq" else spec.model,))
    model = _PAIR_MODEL if examples[0].pair is not None and not foreign else SENTENCE_MODELS[foreign]
    if not fits_linear_model(labels, count):
        return Choice((model,))
    folds = 1 if request.validation else _folds(examples, request)
    scored = min(folds, max(1, round(_ENOUGH * folds / count)))
    choice = Choice((model, *[_LARGE_ENCODERS[foreign]] * has_gpu), True, True, folds, scored)
    choice = replace(choice, retrains=not request.validation and count <= _MOST_RETRAINED)
    if recipe.epochs or recipe.max_steps:
        return choice
    epochs = _EPOCHS if has_gpu else min(_EPOCHS, _BUDGET / (choice.passes * _cost(model, examples)))
    is_asked = replace(recipe, seed=0, class_weights=False, save_every=None) != Recipe()
    is_affordable = epochs >= 1 or epochs * count >= _FEWEST_READ
    return replace(
        choice,
        fine_tunes=is_asked or (is_affordable and count >= _FEWEST_A_LABEL * max(labels, _FEWEST_A_LABEL)),
        epochs=math.floor(epochs) or max(0.05, round(epochs, 2)),
    )


def tokens_in(text: str) -> int:
    """A guess, since the tokenizer may not be downloaded yet."""
    return math.ceil(len(text) / _CHARACTERS_A_TOKEN)


def _cost(model: str, examples: Sequence[Example]) -> float:
    """The FLOPs of one epoch: six for each token and each weight of the blocks."""
    preset = find_preset(model)
    assert preset
    blocks, width, _ = preset.shape
    tokens = sum(min(_LONGEST, 2 + tokens_in(each.text + (each.pair or ""))) for each in examples)
    return 6 * tokens * 12 * blocks * width**2


def _folds(examples: Sequence[Example], request: Finetuning) -> int:
    texts = len(set(map(TASKS[request.task].form.split_key, examples)))
    if texts < _FOLDS:
        raise ClozelabError(
            f"Cross-validation needs at least {_FOLDS} different texts, and there are {texts}. Add examples."
        )
    return min(texts, max(_FOLDS, len(examples) // _ENOUGH))
