"""The doctor's jobs: one of each kind that the pages run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from core.data.corpora.documents import Source
from core.data.probe_sets.items import Item as SetItem
from core.data.probe_sets.items import ProbeSet, SetKind
from core.decoding.requests import GenerateRequest
from core.doctor.samples import Samples
from core.evaluation.comparison import Item
from core.evaluation.metrics.definitions import Judges
from core.evaluation.requests import ExplainRequest
from core.interpret.requests import AttentionRequest, InfluenceRequest, LayersRequest
from core.jobs.events import Job
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest, SurpriseRequest
from core.probing.sets.requests import ScoreSetRequest, Subject
from core.shipping.checking import TOLERANCE
from core.shipping.requests import ExportRequest
from core.storage.compute import Compute
from core.training.pretraining.requests import PretrainRequest
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest

_PASSAGE = Passage("The team scored a late [MASK] to win the match in front of a large crowd.")
_STEPS = 3


@dataclass(frozen=True)
class Trial:
    name: str
    start: Callable[[Compute], Job]
    precision: str = "exact"
    tolerance: float = 2e-3  # of each number, or of 1 if it is smaller
    checks_itself: bool = False  # its one number is its own error, so it runs only once


def _fill(samples: Samples, family: str, compute: Compute) -> Job:
    return FillMaskRequest(samples.model(family), _PASSAGE, compute, top=1, candidates=("the goal",)).run()


def _score_words(samples: Samples, family: str, compute: Compute) -> Job:
    return SurpriseRequest(samples.model(family), Passage(samples.texts[0]), compute).run()


def _score_pairs(samples: Samples, family: str, compute: Compute) -> Job:
    texts = [" ".join(text.split()[:9]) for text in samples.texts[:12]]
    pairs = ProbeSet(SetKind.PAIRS, tuple(map(SetItem, zip(texts[::2], texts[1::2], strict=True))))
    return ScoreSetRequest((Subject(samples.model(family)),), pairs, compute=compute).run()


def _export(samples: Samples, _compute: Compute) -> Job:
    return ExportRequest(samples.model("bert"), Path(mkdtemp(dir=samples.folder))).run()


def _decode(samples: Samples, family: str, compute: Compute) -> Job:
    return GenerateRequest(samples.model(family), "The team", max_new_tokens=12, compute=compute).run()


def _judge(samples: Samples, compute: Compute) -> Job:
    judges = Judges(
        samples.model("bert"), samples.model("modernbert"), samples.model("llama"), compute=compute
    )
    return ExplainRequest(Item("", (samples.texts[0],)), tuple(samples.texts[1:3]), judges).run()


def _finetune(samples: Samples, family: str, task: str, compute: Compute, **recipe: int) -> Job:
    settings = replace(Recipe(max_steps=_STEPS, batch_size=16, learning_rate=1e-4, validations=1), **recipe)  # type: ignore[arg-type]
    out = Path(mkdtemp(dir=samples.folder))
    return FinetuneRequest(
        samples.model(family), samples.file(task), recipe=settings, out=out, compute=compute, task=task
    ).run()


def _pretrain(samples: Samples, compute: Compute) -> Job:
    corpus, out = Source((samples.file("corpus"),)), Path(mkdtemp(dir=samples.folder))
    return PretrainRequest(
        "bert", corpus, model=samples.model("bert"), max_steps=_STEPS, batch_size=4, out=out, compute=compute
    ).run()


def trials(samples: Samples, device_type: str) -> Iterator[Trial]:
    for family in ("bert", "modernbert", "t5"):
        yield Trial(f"Filling a mask, {family}", partial(_fill, samples, family))
    for family in ("gpt2", "llama", "t5"):
        yield Trial(f"Five strategies, {family}", partial(_decode, samples, family))
    yield Trial("Attention", lambda compute: AttentionRequest(samples.model("t5"), _PASSAGE, compute).run())
    yield Trial(
        "The logit lens", lambda compute: LayersRequest(samples.model("bert"), _PASSAGE, compute).run()
    )
    yield Trial("Gradients", lambda compute: InfluenceRequest(samples.model("bert"), _PASSAGE, compute).run())
    for family in ("bert", "gpt2"):
        yield Trial(f"Minimal pairs, {family}", partial(_score_pairs, samples, family))
    yield Trial("Model-based metrics", partial(_judge, samples))
    for family, task in (("bert", "classification"), ("modernbert", "tagging"), ("t5", "seq2seq")):
        yield Trial(f"Fine-tuning, {task}", partial(_finetune, samples, family, task), tolerance=1e-2)
    yield Trial(
        "Fine-tuning with LoRA", partial(_finetune, samples, "llama", "causal", lora_rank=2), tolerance=1e-2
    )
    yield Trial("Pre-training", partial(_pretrain, samples), tolerance=1e-2)
    yield Trial("Fine-tuning, fast", partial(_finetune, samples, "bert", "classification"), "fast", 0.15)
    if device_type == "cpu":
        for precision in ("fast", "compact"):
            yield Trial(
                f"Scoring words, {precision}", partial(_score_words, samples, "bert"), precision, 0.03
            )
    yield Trial("Export to ONNX", partial(_export, samples), tolerance=TOLERANCE, checks_itself=True)
