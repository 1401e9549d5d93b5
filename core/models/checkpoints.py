"""Loads and saves models in the Hugging Face layout."""

import errno
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.models import packing
from core.models.architecture import architecture_of
from core.models.config import Head, Kind, ModelConfig
from core.models.lora import Lora
from core.models.model import HEAD_NAMES, Model
from core.models.nearest import suggestion
from core.models.packing import available_precision, kept_plain, layers_to_pack, pack
from core.models.registry import read_stored_config
from core.models.settings import (
    Generation,
    SettingError,
    UnsupportedError,
    labels_of,
    read_common,
    read_settings,
    token_ids,
)
from core.models.sources.locating import base_folder, settings_path, tokenizer_folder, weight_paths
from core.models.sources.sentence_modules import read_sentence_files, save_sentence_files
from core.models.weights import read_weights
from core.nn.adapters import plain_parameters
from core.nn.kernels import fits_in_half
from core.nn.layers import initialise
from core.storage.compute import Precision
from core.storage.files import read_json, write_json
from core.text.backend.loading import load_tokenizer

Keep: TypeAlias = Literal["everything", "body", "body alone", "nothing"]
_GENERATION = "generation_config.json"


class Checkpoint:
    """A model's folder, read and checked."""

    def __init__(self, folder: Path, name: str, *, mapped: bool = False) -> None:
        """`mapped` uses the file's pages as they are: quick, but only for a file that never changes."""
        base = base_folder(folder)
        self.folder, self.name, self._mapped = folder, name, mapped and base == folder
        config = read_config(folder, name)
        self._architecture = architecture_of(config.stored)
        body_keys = self._architecture.body_keys()
        self.saved_at = time_stamps(folder)
        self._tensors = read_weights(base, self._architecture, body_keys, mapped=self._mapped)
        tied = config.stored.get("tie_word_embeddings", self._architecture.tied_by_default) is not False
        if base != folder:
            lora = Lora(folder, self._architecture)
            self._tensors = lora.added_to(self._tensors, tied=tied)
            config = lora.configured(config, self._tensors)
        embeddings = next(self._tensors[key.stored] for key in body_keys if key.ours == ("tokens.weight",))
        output = self._tensors.get(self._architecture.output_key)
        if output is not None:
            tied = output is embeddings or torch.equal(output(), embeddings())
        self.config = replace(config, tied=tied)
        self.heads = tuple(filter(self._has_head, self._architecture.heads))
        self.tokenizer = load_tokenizer(tokenizer_folder(folder))
        entries = self.tokenizer.size
        if self.tokenizer.mask_id == config.vocabulary == entries - 1:  # BART for summaries left it out
            self.tokenizer, entries = replace(self.tokenizer, mask_id=None), entries - 1
        if entries > config.vocabulary:
            raise ClozelabError(
                f"The tokenizer in {folder} has {entries:,} entries, and the model {config.vocabulary:,}."
            )

    def _has_head(self, head: Head) -> bool:
        if self._architecture.untrained(head):
            return False
        # Heads may store their tensors under one name. Then only the class in config.json tells them apart.
        layouts, classes = self._architecture.heads, self.config.stored.get("architectures")
        names = {key.stored for key in layouts[head].keys}
        shares_names = any(
            names <= {key.stored for key in layouts[other].keys} for other in layouts if other is not head
        )
        if head is Head.TAGGER or (
            classes and (head is Head.CLASSIFIER or (head is Head.SPAN and shares_names))
        ):
            task = "For" + layouts[head].reference_class.partition("For")[2]
            if not classes or not str(classes[0]).endswith(task):
                return False
        return all(
            key.stored in self._tensors for key in self._architecture.head_keys(head, tied=self.config.tied)
        )

    def load(self, device: torch.device) -> Model:
        """The model with every head that it was saved with, for inference."""
        model = self._for_inference()
        self._fill(model, device=device)
        return model.to(device)

    def load_packed(self, wanted: Precision) -> Steps[Model]:
        """The same on a CPU, with one copy of each large matrix, in the layout of its kernel."""
        if (precision := available_precision(wanted)) is None:
            return self.load(torch.device("cpu"))
        model = self._for_inference()
        layers = layers_to_pack(model)
        self._fill(model, left_out={name for layer in layers for name in layer.weights} - kept_plain(model))
        table = model.body.tokens.weight
        # A head that is too small to pack multiplies by the table as it is.
        if precision != "exact" and table.numel() >= packing.FEWEST_WEIGHTS and fits_in_half(table):
            table.data = table.data.half()
        yield from pack(model, precision, self._reader(model))
        return model

    def _for_inference(self) -> Model:
        model = self._build(self.config, self.heads)
        model.folder, model.saved_at = self.folder.absolute(), self.saved_at
        return model.requires_grad_(False).eval()

    def load_for_training(
        self, device: torch.device, head: Head, labels: Sequence[str], seed: int, *, keep: Keep
    ) -> Model:
        """A private copy with one head. What is not kept is drawn from the seed.

        "body" also keeps the head's inner layers, such as BERT's pooler, and "body alone" does not.
        """
        # Without it, a pipeline of `transformers` would put a sigmoid on a single output.
        problem = "regression" if head is Head.CLASSIFIER and len(labels) == 1 else None
        model = self._build(replace(self.config, labels=tuple(labels), problem_type=problem), [head])
        if keep != "nothing":
            skipped = {"body": f"heads.{head}.output.", "body alone": "heads."}
            self._fill(model, skip=skipped.get(keep))
        initialise(model, torch.Generator().manual_seed(seed))
        return model.to(device)

    def load_with_more(self, device: torch.device, stored: Mapping[str, Any], labels: Sequence[str]) -> Model:
        """A private copy with these settings and a classifier. What the checkpoint lacks is drawn anew."""
        config = replace(self.config, stored=stored, blocks=architecture_of(stored).config.blocks)
        problem = "regression" if len(labels) == 1 else None
        model = self._build(replace(config, labels=tuple(labels), problem_type=problem), [Head.CLASSIFIER])
        self._fill(model, skip="heads.")
        initialise(model, torch.Generator().manual_seed(0))
        return model.to(device)

    def load_to_continue(
        self, device: torch.device, heads: Sequence[Head], seed: int, new: Head | None = None
    ) -> Model:
        """A private copy with these heads. The `new` one, and any that it lacks, come from the seed."""
        model = self._build(self.config, heads)
        self._fill(model, skip=new and f"heads.{new}.")
        initialise(model, torch.Generator().manual_seed(seed))
        return model.to(device)

    def _build(self, config: ModelConfig, heads: Sequence[Head]) -> Model:
        for head in set(heads) - self._architecture.heads.keys():
            raise ClozelabError(
                f"The architecture of {self.name} has no {HEAD_NAMES[head]} head. Choose another model."
            )
        with _blaming(self.folder / "config.json", config.stored):
            return Model(self.name, config, self.tokenizer, heads)

    def _fill(
        self,
        model: Model,
        *,
        skip: str | None = None,
        left_out: Collection[str] = (),
        device: torch.device | None = None,
    ) -> None:
        read, values = self._reader(model), dict[str, Tensor]()
        for prefix, key in model.key_table():
            for name in (prefix + each for each in key.ours if key.stored in self._tensors):
                if name not in left_out and not (skip and name.startswith(skip)):
                    # A mapped matrix that is stored transposed stays so: turning it would copy it.
                    values[name] = (read(name) if self._mapped else read(name).contiguous()).to(device)
        model.load_state_dict(values, strict=False, assign=True)
        if model.config.blocks == self.config.blocks:  # after an added block, the old pooling does not hold
            model.sentence_files = read_sentence_files(self.folder)

    def _reader(self, model: Model) -> Callable[[str], Tensor]:
        """Gives a parameter by its name in the model, as float32."""
        shapes = {name: parameter.shape for name, parameter in model.named_parameters()}
        places = {prefix + name: (key, name) for prefix, key in model.key_table() for name in key.ours}

        @lru_cache(1)  # one stored tensor may hold the next parameter too
        def stored(name: str) -> Tensor:
            return self._tensors[name]()

        def read(name: str) -> Tensor:
            key, own = places[name]
            tensor = key.read(whole := stored(key.stored))[own]
            if len(key.ours) == 1:
                stored.cache_clear()
            if tensor.shape != shapes[name]:
                raise ClozelabError(
                    f"The weights in {self.folder} do not fit its config.json: "
                    f"{key.stored} has the shape {list(whole.shape)}."
                )
            return tensor.to(torch.float32, copy=len(key.ours) > 1 and not self._mapped)

        return read


def time_stamps(folder: Path) -> tuple[int, ...]:
    """The files' modification times, which show that a folder was saved over."""
    return tuple(path.stat().st_mtime_ns for path in (*weight_paths(folder), settings_path(folder)))


def count_parameters(folder: Path, config: ModelConfig) -> int:
    """The parameters of the body, and of an untied vocabulary head. No weights are read."""
    architecture = architecture_of(config.stored)
    with _blaming(folder / "config.json", config.stored):
        body = architecture.build_body()
    tied = config.stored.get("tie_word_embeddings", architecture.tied_by_default) is not False
    return sum(each.numel() for each in body.parameters()) + (0 if tied else body.tokens.weight.numel())


def read_config(folder: Path, name: str) -> ModelConfig:
    """An adapter has that of its base model."""
    folder = base_folder(folder)
    stored, path = read_stored_config(folder, name), folder / _GENERATION
    generation = read_json(path) if path.is_file() else {}
    with _blaming(folder / "config.json", stored):
        common, config = read_common(stored), architecture_of(stored).config
    with _blaming(path):
        tokens = read_settings(generation, Generation)
    start_id = tokens.decoder_start_token_id if config.kind is Kind.ENCODER_DECODER else tokens.bos_token_id
    start_id = config.start_id if start_id is None or config.kind is Kind.ENCODER else start_id
    end_ids = token_ids(tokens.eos_token_id) or config.end_ids
    return replace(
        config,
        labels=labels_of(common),
        problem_type=common.problem_type,
        generation=generation,
        # A small model may keep its architecture's usual ids, which its vocabulary does not reach.
        start_id=start_id if start_id in range(config.vocabulary) else None,
        end_ids=tuple(each for each in end_ids if each in range(config.vocabulary)),
    )


@contextmanager
def _blaming(path: Path, stored: Mapping[str, Any] | None = None) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        advice = f" {suggestion(stored)}" if stored and isinstance(error, UnsupportedError) else ""
        raise ClozelabError(f"{path} cannot be used: {error}.{advice}") from error


def save_checkpoint(model: Model, folder: Path, temperature: float = 1.0) -> None:
    """Write the weights, config and tokenizer into an existing folder.

    The saved classifier's scores are divided by `temperature`, so every program gets calibrated ones.
    """
    parameters = {name: value.detach().cpu() for name, value in plain_parameters(model).items()}
    for name in (each for each in parameters if each.startswith(f"heads.{Head.CLASSIFIER}.output.")):
        parameters[name] = parameters[name] / temperature
    tensors = {
        key.stored: key.write({name: parameters[prefix + name] for name in key.ours})
        for prefix, key in model.key_table()
    }
    save_tensors(tensors, folder / "model.safetensors")
    write_json(folder / "config.json", _config_to_store(model))
    if model.config.generation:
        write_json(folder / _GENERATION, model.config.generation)
    model.tokenizer.save(folder)
    save_sentence_files(model.sentence_files, folder)
    _save_length_limit(folder / "tokenizer_config.json", model.config.max_tokens)


def _save_length_limit(path: Path, max_tokens: int) -> None:
    """Without it, a pipeline of `transformers` cannot cut a long text."""
    settings = read_json(path) if path.is_file() else {}
    limit = settings.get("model_max_length")
    if not isinstance(limit, int) or limit > max_tokens:
        write_json(path, settings | {"model_max_length": max_tokens})


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    path.touch()
    usual_mode = path.stat().st_mode  # the library would leave a file that only its owner can read
    try:
        save_file(tensors, path, metadata={"format": "pt"})
    except SafetensorError as error:
        causes = {"no space|not enough space": errno.ENOSPC, "quota": errno.EDQUOT, "too large": errno.EFBIG}
        code = next((code for words, code in causes.items() if re.search(words, str(error), re.I)), errno.EIO)
        raise OSError(code, f"The weights could not be written: {error}", str(path)) from error
    path.chmod(usual_mode)


def _config_to_store(model: Model) -> Mapping[str, Any]:
    outdated = {"id2label", "label2id", "num_labels", "_num_labels", "problem_type", "finetuning_task"}
    outdated |= {"_name_or_path", "torch_dtype", "transformers_version"}
    stored = {name: value for name, value in model.config.stored.items() if name not in outdated}
    if not model.heads:
        return stored | {"dtype": "float32"}
    last_head = Head(list(model.heads)[-1])
    stored |= {"architectures": [model.architecture.heads[last_head].reference_class], "dtype": "float32"}
    if last_head is Head.CLASSIFIER and model.config.kind is Kind.DECODER:
        stored["pad_token_id"] = model.config.padding_id  # `transformers` needs one for a batch
    if last_head is Head.CLASSIFIER and model.config.problem_type:
        stored["problem_type"] = model.config.problem_type
    if last_head in (Head.CLASSIFIER, Head.TAGGER):
        labels = model.config.labels
        stored["id2label"] = {str(index): label for index, label in enumerate(labels)}
        stored["label2id"] = {label: index for index, label in enumerate(labels)}
    return stored
