"""The experiments that there are, and what each needs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExperimentKind:
    name: str
    title: str
    family: str
    changes: str
    question: str
    datasets: tuple[str, ...]  # what each is called; the last may be repeated, up to `most`
    most: int
    models: tuple[str, ...] = ("Model",)
    settings: tuple[str, ...] = ()  # of a design, besides those that all have
    transductive: bool = False  # the labels of every data set but the first are only for testing

    def dataset_role(self, index: int) -> str:
        return (
            self.datasets[index]
            if self.most == len(self.datasets) or index < len(self.datasets) - 1
            else f"{self.datasets[-1]} {index - len(self.datasets) + 2}"
        )


TRANSDUCTIVE = "Transductive: same task, labels only from the source"
INDUCTIVE = "Inductive: another task, labels from the target"
PRETRAINING = "What pre-training gives"
KINDS = {
    kind.name: kind
    for kind in (
        ExperimentKind(
            "domain",
            "Domain adaptation",
            TRANSDUCTIVE,
            "another domain",
            "Does reading the target's unlabelled text first help a model that learns its task elsewhere?",
            ("Source", "Target"),
            2,
            settings=("corpus", "text_steps", "freeze"),
            transductive=True,
        ),
        ExperimentKind(
            "cross-lingual",
            "Cross-lingual",
            TRANSDUCTIVE,
            "another language",
            "Does a task that was learned in one language carry over to others?",
            ("Source", "Target"),
            6,
            ("Multilingual", "Control"),
            ("freeze",),
            transductive=True,
        ),
        ExperimentKind(
            "multi-task",
            "Multi-task",
            INDUCTIVE,
            "tasks together",
            "Do tasks help each other when they share one encoder?",
            ("Task",),
            4,
            settings=("mixing", "freeze"),
        ),
        ExperimentKind(
            "sequential",
            "Sequential",
            INDUCTIVE,
            "one after another",
            "Does learning task A first help with task B, and how much of A is then forgotten?",
            ("Task A", "Task B"),
            2,
            settings=("freeze",),
        ),
        ExperimentKind(
            "worth",
            "Value of pre-training",
            PRETRAINING,
            "against random",
            "What are pre-trained weights worth, with little data and with more?",
            ("Data",),
            1,
            settings=("amounts",),
        ),
        ExperimentKind(
            "objective",
            "Which objective",
            PRETRAINING,
            "transfers best",
            "After equal steps of pre-training, which objective gives the best start for a task?",
            ("Task",),
            1,
            (),
            ("corpus", "text_steps", "size", "pretrain_each_seed"),
        ),
    )
}
TASK_NAMES = ("classification", "regression", "tagging", "qa")
