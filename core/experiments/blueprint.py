"""An experiment's plan: the runs of one seed, their test sets, and which results are compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from core.experiments.design import Design
from core.models.sources.catalogue import model_title
from core.tasks.objectives.specs import OBJECTIVES

MAJORITY = "majority class"


@dataclass(frozen=True)
class Stage:
    """One run."""

    key: str
    name: str
    phases: tuple[str, ...]  # the plots that its curves are drawn in: one for each task
    line: str  # its name there
    work: Literal["finetune", "mlm", "pretrain"] = "finetune"
    data: tuple[int, ...] = (0,)  # of the design's data sets; several are trained together
    model: str = ""
    after: str = ""  # the stage whose model it starts from
    amount: int | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the recipe; for pre-training, the objective
    once: bool = False  # for all the seeds


class ArmTest(NamedTuple):
    """One arm's model, scored on one test set."""

    arm: str
    condition: str
    stage: str  # empty for the majority class
    data: int
    task: int = 0  # of a multi-task stage
    head_from: str = ""  # an earlier stage whose head is put on this one's body


class Contrast(NamedTuple):
    arm: str
    control: str
    condition: str
    forgetting: bool = False


class DiagramBox(NamedTuple):
    caption: str
    stages: tuple[str, ...] = ()


class Route(NamedTuple):
    arm: str
    is_control: bool
    steps: tuple[DiagramBox, ...]


@dataclass(frozen=True)
class Blueprint:
    stages: Mapping[str, Stage]
    checks: Sequence[ArmTest]
    contrasts: Sequence[Contrast]
    routes: Sequence[Route]
    axis: str = "Test set"

    @property
    def arms(self) -> list[str]:
        return list(dict.fromkeys(each.arm for each in self.checks))

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(each.condition for each in self.checks))


def _by_key(*stages: Stage) -> dict[str, Stage]:
    return {stage.key: stage for stage in stages}


def _tested_on_all(design: Design, arms: Mapping[str, str]) -> list[ArmTest]:
    stages = dict(arms) | ({MAJORITY: ""} if design.datasets[0].task == "classification" else {})
    return [
        ArmTest(arm, each.title, stage, index)
        for arm, stage in stages.items()
        for index, each in enumerate(design.datasets)
    ]


def _test_step(design: Design) -> DiagramBox:
    return DiagramBox(f"Test on {', '.join(each.title for each in design.datasets)}")


def _domain(design: Design) -> Blueprint:
    (source, target), (model,) = (each.title for each in design.datasets), design.models
    tune = f"Fine-tune on {source}"
    read = f"MLM on unlabelled {target}"
    arm = "adapted"
    control = "not adapted"
    return Blueprint(
        _by_key(
            Stage("mlm", read, (read,), arm, "mlm", (1,), model),
            Stage("adapted", f"{source} after MLM on {target}", (tune,), arm, after="mlm"),
            Stage("control", f"{source} alone", (tune,), control, model=model),
        ),
        _tested_on_all(design, {arm: "adapted", control: "control"}),
        [Contrast(arm, control, target)],
        [
            Route(
                arm,
                False,
                (
                    DiagramBox(model_title(model)),
                    DiagramBox(read, ("mlm",)),
                    DiagramBox(tune, ("adapted",)),
                    _test_step(design),
                ),
            ),
            Route(
                control,
                True,
                (DiagramBox(model_title(model)), DiagramBox(tune, ("control",)), _test_step(design)),
            ),
        ],
    )


def _cross_lingual(design: Design) -> Blueprint:
    source, *targets = (each.title for each in design.datasets)
    titles = list(map(model_title, design.models))
    names = titles if len(set(titles)) == 2 else [titles[0], f"{titles[1]} (control)"]
    tune, keys = f"Fine-tune on {source}", ("multilingual", "control")
    return Blueprint(
        _by_key(
            *(
                Stage(key, f"{name} on {source}", (tune,), name, model=model)
                for key, name, model in zip(keys, names, design.models, strict=True)
            )
        ),
        _tested_on_all(design, dict(zip(names, keys, strict=True))),
        [Contrast(names[0], names[1], target) for target in targets],
        [
            Route(name, key == "control", (DiagramBox(name), DiagramBox(tune, (key,)), _test_step(design)))
            for key, name in zip(keys, names, strict=True)
        ],
    )


def _multi_task(design: Design) -> Blueprint:
    titles, (model,) = tuple(each.title for each in design.datasets), design.models
    start, alone = DiagramBox(model_title(model)), [f"alone-{number + 1}" for number in range(len(titles))]
    together = DiagramBox(f"Train on {' + '.join(titles)}, with a head each", ("together",))
    return Blueprint(
        _by_key(
            Stage(
                "together",
                " + ".join(titles),
                titles,
                "together",
                data=tuple(range(len(titles))),
                model=model,
            ),
            *(
                Stage(key, f"{title} alone", (title,), "alone", data=(index,), model=model)
                for index, (key, title) in enumerate(zip(alone, titles, strict=True))
            ),
        ),
        [ArmTest("together", title, "together", index, index) for index, title in enumerate(titles)]
        + [ArmTest("alone", title, alone[index], index) for index, title in enumerate(titles)],
        [Contrast("together", "alone", title) for title in titles],
        [Route("together", False, (start, together, _test_step(design)))]
        + [
            Route(
                "alone",
                True,
                (start, DiagramBox(f"Train on {title}", (key,)), DiagramBox(f"Test on {title}")),
            )
            for key, title in zip(alone, titles, strict=True)
        ],
        "Task",
    )


def _sequential(design: Design) -> Blueprint:
    (first, second), (model,) = (each.title for each in design.datasets), design.models
    start = DiagramBox(model_title(model))
    on_a = f"Fine-tune on {first}"
    on_b = f"Fine-tune on {second}"
    arm = "A then B"
    return Blueprint(
        _by_key(
            Stage("a", f"{first} alone", (on_a,), "alone", model=model),
            Stage("a-then-b", f"{second} after {first}", (on_b,), arm, data=(1,), after="a"),
            Stage("b", f"{second} alone", (on_b,), "alone", data=(1,), model=model),
        ),
        [
            ArmTest(arm, second, "a-then-b", 1),
            ArmTest(arm, first, "a-then-b", 0, head_from="a"),
            ArmTest("alone", second, "b", 1),
            ArmTest("alone", first, "a", 0),
        ],
        [Contrast(arm, "alone", second), Contrast(arm, "alone", first, forgetting=True)],
        [
            Route(
                arm,
                False,
                (
                    start,
                    DiagramBox(on_a, ("a",)),
                    DiagramBox(on_b, ("a-then-b",)),
                    DiagramBox(f"Test on {second}, and on {first} with its old head"),
                ),
            ),
            Route("alone", True, (start, DiagramBox(on_b, ("b",)), DiagramBox(f"Test on {second}"))),
        ],
        "Task",
    )


def _worth(design: Design) -> Blueprint:
    (model,), title = design.models, design.datasets[0].title
    ways: dict[str, dict[str, Any]] = {
        "full fine-tuning": {"freeze": "none"},
        "frozen embeddings": {"freeze": "embeddings"},
        "frozen body": {"freeze": "body"},
        "random start": {"freeze": "none", "random_start": True},
    }
    sizes = {amount: f"{amount:,} examples" for amount in design.amounts}
    stages = _by_key(
        *(
            Stage(
                f"{arm.replace(' ', '-')}-{amount}",
                f"{arm}, {size}",
                (size,),
                arm,
                model=model,
                amount=amount,
                changes=changes,
            )
            for amount, size in sizes.items()
            for arm, changes in ways.items()
        )
    )
    amounts, routes = ", ".join(f"{amount:,}" for amount in sizes), []
    for arm, changes in ways.items():
        own = tuple(key for key, stage in stages.items() if stage.line == arm)
        start = DiagramBox("Random weights" if "random_start" in changes else model_title(model))
        routes.append(
            Route(
                arm,
                "random_start" in changes,
                (start, DiagramBox(f"Train on {amounts} examples", own), DiagramBox(f"Test on {title}")),
            )
        )
    return Blueprint(
        stages,
        [ArmTest(stage.line, stage.phases[0], key, 0) for key, stage in stages.items()],
        [Contrast("full fine-tuning", "random start", size) for size in sizes.values()],
        routes,
        "Training data",
    )


def _objective(design: Design) -> Blueprint:
    title, control = design.datasets[0].title, "no pre-training"
    arms = {name: OBJECTIVES[name].title for name in ("bert", "roberta", "spanbert")}
    tune = f"Fine-tune on {title}"
    stages, routes, start = [], [], DiagramBox(f"A new {design.size} model")
    for name, arm in arms.items():
        stages += [
            Stage(
                name,
                arm,
                ("Pre-train",),
                arm,
                "pretrain",
                (),
                changes={"objective": name},
                once=not design.pretrain_each_seed,
            ),
            Stage(f"{name}-tuned", f"{arm} on {title}", (tune,), arm, after=name),
        ]
        pretrain = DiagramBox(f"Pre-train as {arm} for {design.text_steps:,} steps", (name,))
        routes.append(
            Route(arm, False, (start, pretrain, DiagramBox(tune, (f"{name}-tuned",)), _test_step(design)))
        )
    # It takes only the shape and the tokenizer from the stage before it.
    stages.append(
        Stage(
            "control",
            f"{control}, on {title}",
            (tune,),
            control,
            after="roberta",
            changes={"random_start": True},
        )
    )
    bert, *others = arms.values()
    return Blueprint(
        _by_key(*stages),
        [ArmTest(stage.line, title, stage.key, 0) for stage in stages if stage.after],
        [Contrast(bert, control, title), *(Contrast(arm, bert, title) for arm in others)],
        [*routes, Route(control, True, (start, DiagramBox(tune, ("control",)), _test_step(design)))],
    )


_BUILDERS: dict[str, Callable[[Design], Blueprint]] = {
    "domain": _domain,
    "cross-lingual": _cross_lingual,
    "multi-task": _multi_task,
    "sequential": _sequential,
    "worth": _worth,
    "objective": _objective,
}


def blueprint_of(design: Design) -> Blueprint:
    return _BUILDERS[design.kind](design)


def runs_of(design: Design) -> list[tuple[Stage, int]]:
    """Every stage with its seed, in the order of training."""
    stages = blueprint_of(design).stages.values()
    return [
        (stage, seed)
        for seed in design.seed_numbers
        for stage in stages
        if seed == design.first_seed or not stage.once
    ]
