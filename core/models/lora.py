"""Adds a PEFT LoRA adapter to its base model's tensors: W + (alpha / r) B A, as each is read."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from torch import Tensor

from core.jobs.errors import ClozelabError
from core.models.architecture import Architecture
from core.models.config import Head, Kind, ModelConfig
from core.models.settings import labels_of, read_common
from core.models.sources.adapter_settings import read_adapter
from core.models.sources.locating import weight_paths
from core.models.weights import Reader, Stored, open_weights
from core.storage.files import read_json

_FACTOR = re.compile(r"(.+)\.lora_(?:([AB])\.weight|embedding_([AB]))")


class Lora:
    def __init__(self, folder: Path, architecture: Architecture) -> None:
        self._folder, self._architecture, self._settings = folder, architecture, read_adapter(folder)
        stored = open_weights(weight_paths(folder)[-1], mapped=False)
        self._own = {name.removeprefix("base_model.model."): read for name, read in stored.items()}
        self._body = {key.stored: key for key in architecture.body_keys()}
        self._table = next(name for name, key in self._body.items() if key.ours == ("tokens.weight",))
        self._in_heads = {key.stored for layout in architecture.heads.values() for key in layout.keys}

    def added_to(self, base: Stored, *, tied: bool) -> Stored:
        tensors, output = dict(base), self._architecture.output_key
        whole = {name: read for name, read in self._own.items() if not _FACTOR.fullmatch(name)}
        # The layer under an adapter may be saved with it. A head that is tied to that layer follows it.
        for name in [each for each in whole if ".base_layer." in each]:
            self._put(tensors, name.replace(".base_layer.", "."), whole.pop(name))
        if tied:  # the other changes reach only one of the two
            tensors.setdefault(output, tensors[self._table])
        for name in whole:
            self._put(tensors, name, whole[name])
        factors = dict[str, dict[str, str]]()
        for match in filter(None, map(_FACTOR.fullmatch, self._own)):
            factors.setdefault(match[1], {})[match[2] or match[3]] = match[0]
        for layer, names in factors.items():
            if len(names) < 2:
                raise self._misfit(f"{layer} has only one of lora_A and lora_B")
            if (name := self._place(f"{layer}.weight", tensors)) in tensors:
                tensors[name] = partial(self._merged, tensors[name], name, layer, names)
            elif "pooler" not in layer:  # `transformers` gives a bare encoder one that nothing reads
                raise self._misfit(f"the base model has no {layer}")
        return tensors

    def configured(self, config: ModelConfig, tensors: Stored) -> ModelConfig:
        """With the head that was trained with the adapter. Its classes are named only in a config.json."""
        if (head := self._settings.head) is None:
            return config
        if head not in self._architecture.heads:
            raise self._misfit(f"the task {self._settings.task_type} is not supported for {config.family}")
        layout, path = self._architecture.heads[head], self._folder / "config.json"
        config = replace(config, stored={**config.stored, "architectures": [layout.reference_class]})
        output = next(key.stored for key in layout.keys if key.ours == ("output.weight",))
        if head is Head.SPAN or output not in tensors:
            return config
        if path.is_file():
            common = read_common(read_json(path))
            config = replace(config, labels=labels_of(common), problem_type=common.problem_type)
        if (classes := len(tensors[output]())) == len(config.labels):
            return config
        return replace(config, labels=tuple(f"LABEL_{index}" for index in range(classes)), problem_type=None)

    def _place(self, name: str, tensors: Stored) -> str:
        """The name in the key tables. An adapter of the body alone leaves out the prefix."""
        architecture = self._architecture
        place = architecture.prefix + name if architecture.prefix + name in tensors else name
        is_table = place == self._table or "embed_tokens" in place
        if is_table and architecture.config.kind is Kind.ENCODER_DECODER:
            raise self._misfit(f"{name} would give a stack embeddings of its own, which is not supported")
        return place if place == architecture.output_key else architecture.aliases.get(place, place)

    def _put(self, tensors: Stored, name: str, read: Reader) -> None:
        place = self._place(name, tensors)
        if place not in tensors and place not in {*self._in_heads, self._architecture.output_key}:
            if "pooler" in name:
                return
            raise self._misfit(f"it holds {name}, which is not supported")
        if place == self._table and (rows := len(read())) != self._architecture.config.vocabulary:
            raise self._misfit(f"it resizes the vocabulary to {rows:,} entries, which is not supported")
        tensors[place] = read

    def _merged(self, read: Reader, name: str, layer: str, factors: dict[str, str]) -> Tensor:
        settings, weight = self._settings, read().float()
        down, up = (self._own[factors[each]]().float() for each in "AB")
        scale = settings.alpha_of(layer) / len(down) ** (0.5 if settings.use_rslora else 1)
        if "lora_embedding" in factors["A"] or (name in self._body and self._body[name].transposed):
            up, down = down.t(), up.t()
        if (*up.shape, *down.shape) != (len(weight), len(down), len(down), *weight.shape[1:]):
            raise self._misfit(f"{layer} has another shape in the base model")
        return weight.addmm(up, down, alpha=scale)

    def _misfit(self, problem: str) -> ClozelabError:
        return ClozelabError(
            f"The adapter in {self._folder} cannot be put on {self._settings.base}: {problem}."
        )
