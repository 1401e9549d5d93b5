"""Runs every kind of job on the simulated device beside the CPU, and prints what it found as JSON."""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import torch

from core.data.corpora.documents import Source
from core.decoding import step_graph
from core.decoding.requests import GenerateRequest, SamplesRequest, ScoreRequest, StepRequest
from core.decoding.results import Generated
from core.doctor.examination import compare
from core.doctor.requests import DoctorRequest
from core.doctor.results import Report
from core.doctor.trials import Trial
from core.experiments.requests import ExperimentRequest
from core.interpret.requests import InputRequest, SensesRequest
from core.jobs.events import Progress
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest, NextSentenceRequest, SidesRequest, SurpriseRequest
from core.storage.compute import Compute
from core.tasks.objectives.specs import OBJECTIVES
from core.tasks.registry import TASKS
from core.tasks.requests import EvaluateRequest, TryRequest
from core.training.events import Trained
from core.training.pretraining.requests import PretrainRequest
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support import simulated_device
from tests.support.corpora import SMALL, write_corpus
from tests.support.experiments import small_design
from tests.support.jobs import last, notices, value_of
from tests.support.task_files import task_file

FOLDER, MODELS = Path(sys.argv[1]), json.loads(sys.argv[2])
TEXT = Passage("the [MASK] was [MASK] again")


def writing(family, compute, tokens=10):
    return GenerateRequest(
        MODELS[family], "The train", max_new_tokens=tokens, min_new_tokens=tokens, compute=compute
    )


def train_and_use(task, compute):
    model, file = (
        MODELS[{"seq2seq": "t5", "causal": "llama", "chat": "llama"}.get(task, "bert")],
        task_file(FOLDER, task),
    )
    recipe, out = Recipe(max_steps=2, batch_size=4, validations=1), Path(mkdtemp(dir=FOLDER))
    events = list(FinetuneRequest(model, file, recipe=recipe, task=task, compute=compute, out=out).run())
    yield from events
    trained = str(last(events, Trained).checkpoint)
    yield from EvaluateRequest(trained, file, compute=compute, task=task, most=4).run()
    if task in ("classification", "regression"):
        yield from TryRequest(trained, "the train", compute=compute, task=task).run()


def pretrain(objective, compute):
    corpus = Source((write_corpus(FOLDER / "corpus.txt"),))
    return PretrainRequest(objective, corpus, shape=SMALL, max_steps=2, batch_size=4, compute=compute).run()


def trials():
    bert = MODELS["bert"]
    for family in MODELS:
        if family in ("bert", "deberta-v2", "mpnet", "electra"):
            yield (
                family,
                lambda compute, name=MODELS[family]: FillMaskRequest(name, TEXT, compute, joint=True).run(),
            )
        yield f"writing, {family}", lambda compute, family=family: writing(family, compute).run()
    yield "sides", lambda compute: SidesRequest(bert, TEXT, compute).run()
    yield "surprise", lambda compute: SurpriseRequest(bert, TEXT, compute).run()
    yield "pairs", lambda compute: NextSentenceRequest(bert, Passage("a\nb", pair=True), compute).run()
    yield "inputs", lambda compute: InputRequest(bert, TEXT, compute).run()
    yield "senses", lambda compute: SensesRequest(bert, "the", "the a\nto the\nof the b", compute).run()
    yield "step", lambda compute: StepRequest(writing("t5", compute), (20, 21)).run()
    yield "scoring", lambda compute: ScoreRequest(writing("llama", compute), "was late").run()
    yield "samples", lambda compute: SamplesRequest((writing("llama", compute),), 2).run()
    yield from ((task, partial(train_and_use, task)) for task in TASKS)
    yield from ((objective, partial(pretrain, objective)) for objective in OBJECTIVES)


def waits_for(tokens):
    simulated_device.waits.clear()
    list(writing("llama", Compute(), tokens).run())
    return len(simulated_device.waits)


def main():
    simulated_device.stand_in_for_a_gpu()
    report = last(DoctorRequest().run(), Report)
    checks = [value_of(compare(Trial(*each, tolerance=1e-2), "auto", Progress(""))) for each in trials()]
    list(ExperimentRequest(small_design("worth", FOLDER, MODELS["bert"])).run())
    found = {"device": report.device, "checks": list(map(asdict, (*report.checks, *checks)))}
    found["waits in ten more steps"] = waits_for(20) - waits_for(10)

    replays = []

    def counted(work):
        replay, result = simulated_device.record(work)
        return lambda: replays.append(replay()), result

    step_graph.RECORDERS["simulated"] = counted
    expected = last(writing("llama", Compute()).run(), Generated).columns
    step_graph.RECORDERS["simulated"] = lambda work: (lambda: None, torch.zeros_like(work()))
    events = list(writing("llama", Compute()).run())
    same = [each.ids for each in last(events, Generated).columns] == [each.ids for each in expected]
    found |= {"replays": len(replays), "with a wrong graph": [same, notices(events)]}
    try:
        torch.ones(2, device="simulated") + torch.ones(2)
    except RuntimeError as error:
        found["mixed"] = str(error)
    print(json.dumps(found))


main()
