"""Asks for a set of prompts to be run through several strategies or models."""

from dataclasses import dataclass, replace

from core.decoding.requests import GenerateRequest
from core.decoding.strategies import Strategy
from core.evaluation.comparison import Comparison
from core.evaluation.ratings.study import Study
from core.evaluation.writing import unfinished
from core.evaluation.writing.names import Sweep, system_names
from core.evaluation.writing.prompt_sets import PromptSet
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress
from core.jobs.requests import Request
from core.jobs.wording import counted, listed
from core.models.sources.catalogue import model_title


@dataclass(frozen=True)
class WriteRequest(Request):
    """Prompt i gets what the Decoding page writes for it with the seed raised by i."""

    prompts: PromptSet
    settings: GenerateRequest  # its prompt goes before each of the set's, and each strategy names its model
    most: int | None = None
    sweep: Sweep | None = None
    only_kept: bool = False  # open just what a stopped run wrote

    @property
    def systems(self) -> dict[str, Strategy]:
        strategies = self.settings.strategies
        return (
            self.sweep.systems(strategies)
            if self.sweep
            else dict(zip(system_names(strategies), strategies, strict=True))
        )

    def run(self) -> Job:
        """It ends with the evaluation, opened."""
        from core.evaluation.writing.outputs import SystemWriter

        items, systems, prefix = self.prompts.items[: self.most], self.systems, self.settings.prompt
        texts = [prefix + " " * prefix.endswith(":") + item.input for item in items]
        cut: dict[str, int] = {}
        total = len(items) * len(systems)
        outputs, keys, recalled = dict[str, list[str | None]](), list[str](), 0
        for done, (name, strategy) in enumerate(systems.items()):
            yield Progress("Writing outputs", done * len(items), total)
            column = replace(self.settings, strategies=(strategy,))
            model, _, resolved = yield from column.open_column()
            writer = SystemWriter(column, model, resolved, (yield from column.open_drafts(strategy)), texts)
            own = set(keys)  # two systems may be the same
            recalled += sum(
                bool(each) and key not in own for key, each in zip(writer.keys, writer.outputs, strict=True)
            )
            if not self.only_kept:
                yield from writer.write(name, Progress("Writing outputs", done * len(items), total))
            outputs[name], keys = [each.text if each else None for each in writer.outputs], keys + writer.keys
            cut[name] = sum(each.ending == "token limit" for each in writer.outputs if each)
        # A sweep has too many systems for a notice each.
        for name, count in ({"The sweep": sum(cut.values())} if self.sweep else cut).items():
            if count:
                yield Notice(f"{name}: {counted(count, 'output')} stopped at the token limit.", warning=False)
        if self.only_kept and not recalled:
            raise ClozelabError("No output was finished before the stop.")
        if recalled and not self.only_kept:
            yield Notice(
                f"It went on from a stopped run, which had written {counted(recalled, 'output')}.",
                warning=False,
            )
        models = listed(dict.fromkeys(model_title(each.model) for each in systems.values()), 3)
        name = f"{models} on {self.prompts.name}" + ", unfinished" * self.only_kept
        opened = Study.of(Comparison(name, items, outputs)).read()
        if not self.only_kept:
            unfinished.forget(keys)
        yield opened
