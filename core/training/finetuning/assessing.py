"""What a run of a named model is compared with, and its score on examples that chose nothing."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from core.baselines import frozen
from core.baselines.bag_of_words import word_scores
from core.baselines.comparing import Answered, Comparison, Scored
from core.baselines.problems import Array, Problem, problem_of
from core.baselines.results import BAG_OF_WORDS, SENTENCE_MODELS, TASKS_WITH_BASELINES, TITLES, Candidate
from core.data.examples import Example
from core.data.language import is_english
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps, quietly, timed
from core.models.checkpoints import Checkpoint
from core.models.shared import shared_model
from core.models.sources.catalogue import AUTOMATIC, model_title
from core.models.sources.locating import find_folder, local_folder, locate
from core.models.sources.sentence_modules import is_sentence_encoder
from core.nn.devices import choose_device
from core.storage.runs import Run
from core.storage.vector_cache import cached_vectors
from core.tasks.estimating import estimate_on
from core.tasks.registry import TASKS
from core.training.events import BaselineScores
from core.training.finetuning.settings import Finetuning

NO_TEST = "No examples were left that chose nothing, so there is no score for new data: give a test file."


@dataclass(frozen=True)
class Rivals:
    """The baselines, with their logits for the validation examples and then the test examples."""

    problem: Problem[Any]
    training: Sequence[Example]
    validation: Sequence[Example]
    models: Sequence[Scored]

    def on_validation(self) -> BaselineScores:
        scored = [each.rows(slice(len(self.validation))) for each in self.models]
        return (
            baseline_scores(self.problem, self.training, self.validation, scored) if self.validation else {}
        )

    def on_test(self) -> list[Answered]:
        problem, count, found = self.problem, len(self.validation), []
        for name, scores, seconds, size in self.models:
            threshold = problem.threshold(scores[:count], self.validation)
            found.append(Answered(name, problem.decide(scores[count:], threshold), seconds, size))
        return found


def baseline_scores(
    problem: Problem[Any], training: Sequence[Example], held: Sequence[Example], scored: Sequence[Scored]
) -> BaselineScores:
    """The lines that are drawn beside a run's curve."""
    comparison = Comparison(problem, held)
    answers = {TITLES["majority"]: [problem.commonest(training)] * len(held)}
    for each in scored:
        answers[each.name if each.name == BAG_OF_WORDS else TITLES["frozen"]] = comparison.nested_answers(
            each
        )
    firsts = {name.lower(): next(iter(comparison.judge(own)[0].items())) for name, own in answers.items()}
    return {next(iter(firsts.values()))[0]: {name: value for name, (_, value) in firsts.items()}}


def score_rivals(
    request: Finetuning, training: Sequence[Example], validation: Sequence[Example], test: Sequence[Example]
) -> Steps[Rivals | None]:
    held = [*validation, *test]
    if request.task not in TASKS_WITH_BASELINES or not held:
        return None
    try:
        problem = problem_of(request.task, training)
    except ClozelabError as error:
        yield Notice(f"The run is not compared with baselines. {error}", warning=False)
        return None
    yield from quietly(problem.learn_spellings(held))
    (scores, size), seconds = yield from timed(word_scores(problem, training, held))
    models = [Scored(BAG_OF_WORDS, scores, seconds, size)]
    if name := _sentence_model(request, training):
        (scores, size), seconds = yield from timed(quietly(_frozen(request, name, problem, training, held)))
        models.append(Scored(f"Frozen {_public_name(name)}", scores, seconds, size))
    return Rivals(problem, training, validation, models)


def _public_name(model: str) -> str:
    """The model card quotes the verdict, and names none of the user's folders."""
    return "model" if local_folder(model) else model_title(model)


def _sentence_model(request: Finetuning, training: Sequence[Example]) -> str | None:
    """The run's own model, or else Automatic's. Nothing is downloaded for a baseline."""
    if not request.recipe.random_start and is_sentence_encoder(locate(request.model)):
        return request.model
    if not any(map(find_folder, SENTENCE_MODELS)):
        return None
    name = SENTENCE_MODELS[not is_english(training)]
    return name if find_folder(name) else None


def _frozen(
    request: Finetuning,
    name: str,
    problem: Problem[Any],
    training: Sequence[Example],
    held: Sequence[Example],
) -> Steps[tuple[Array, int]]:
    checkpoint, device = Checkpoint(locate(name), model_title(name)), choose_device(request.compute)
    task = frozen.frozen_task(TASKS[request.task], checkpoint, problem.labels, training, device)
    texts = [json.dumps([each.text, each.pair]) for each in (*training, *held)]
    examples = dict(zip(texts, (*training, *held), strict=True))
    # Another run on the same data then has its baseline at once.
    vectors = yield from cached_vectors(
        f"{checkpoint.folder.absolute()} {checkpoint.saved_at} frozen {device.type}",
        texts,
        lambda new: frozen.vectors_of(task, [examples[text] for text in new], ""),
    )
    fitted = yield from frozen.fit_to_vectors(problem, vectors[: len(training)], training)
    return fitted(vectors[len(training) :]), frozen.weight_bytes(task.model)


def assess(
    request: Finetuning, run: Run, test: Sequence[Example], method: str, rivals: Rivals | None, seconds: float
) -> Steps[dict[str, object]]:
    """The keys that the run's record gains."""
    if not test:
        return {"verdict": NO_TEST}
    model = yield from shared_model(str(run.checkpoint()), request.compute)
    estimate, scores = yield from estimate_on(model, TASKS[request.task], test, method)
    name, size = f"Fine-tuned {_public_name(request.model)}", frozen.weight_bytes(model)
    if rivals is None:
        only = Candidate(name, estimate.value, estimate.interval, seconds, size, chosen=True)
        verdict = "No other model was compared with this one."
        return {"estimate": asdict(estimate), "candidates": [asdict(only)], "verdict": verdict}
    yield from quietly(rivals.problem.learn_classes(model.config.labels))
    own = Answered(name, list(map(rivals.problem.answer_in, scores.outcomes)), seconds, size)
    comparison, models = Comparison(rivals.problem, test), [*rivals.on_test(), own]
    verdict, rival = comparison.verdict(models, name, rivals.problem.commonest(rivals.training))
    if rival and rival.bytes < size and rival.name != BAG_OF_WORDS:
        verdict += f"; the frozen one is smaller, and {model_title(AUTOMATIC)} can keep it"
    candidates = list(map(asdict, comparison.candidates(models, name)))
    return {"estimate": asdict(estimate), "candidates": candidates, "verdict": f"{verdict}."}
