"""The same work as a user of `transformers`, CTranslate2 or ONNX Runtime would write it.

`python -m benchmarks.peers WORK MODEL DEVICE [FILE]` does one piece of work in a process of its own.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from core.nn.onnx_runtime import onnx_runtime

hf: Any = import_module("transformers")
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()

_FIVE: list[dict[str, Any]] = [
    {},
    {"num_beams": 4},
    {"do_sample": True, "top_k": 40},
    {"do_sample": True, "top_k": 0, "top_p": 0.9},
    {"do_sample": True, "top_k": 0, "temperature": 0.7},
]
_FIVE_IN_CTRANSLATE2: list[dict[str, Any]] = [
    {},
    {"beam_size": 4},
    {"sampling_topk": 40},
    {"sampling_topk": 0, "sampling_topp": 0.9},
    {"sampling_topk": 0, "sampling_temperature": 0.7},
]


class Writer:
    def __init__(self, folder: str, device: str) -> None:
        seq2seq = hf.AutoConfig.from_pretrained(folder).is_encoder_decoder
        loader = hf.AutoModelForSeq2SeqLM if seq2seq else hf.AutoModelForCausalLM
        self._model, self._tokenizer = (
            loader.from_pretrained(folder, dtype=torch.bfloat16 if device == "cuda" else torch.float32).to(
                device
            ),
            hf.AutoTokenizer.from_pretrained(folder),
        )

    def __call__(self, prompt: str, strategies: slice, tokens: int) -> None:
        inputs = self._tokenizer(prompt, return_tensors="pt", return_token_type_ids=False).to(
            self._model.device
        )
        for settings in _FIVE[strategies]:
            self._tokenizer.batch_decode(
                self._model.generate(**inputs, min_new_tokens=tokens, max_new_tokens=tokens, **settings)
            )


class BatchWriter:
    """Prompts are sorted by length, and padded on the left."""

    def __init__(self, folder: str) -> None:
        self._model = hf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        self._tokenizer = hf.AutoTokenizer.from_pretrained(folder, padding_side="left")
        self._tokenizer.pad_token = self._tokenizer.eos_token

    def __call__(self, prompts: list[str], tokens: int, settings: dict[str, Any] | None = None) -> list[str]:
        ordered, written = sorted(prompts, key=len), []
        for start in range(0, len(ordered), 64):
            inputs = self._tokenizer(ordered[start : start + 64], padding=True, return_tensors="pt")
            ids = self._model.generate(
                **inputs, min_new_tokens=tokens, max_new_tokens=tokens, **settings or {}
            )
            written += self._tokenizer.batch_decode(ids, skip_special_tokens=True)
        return written


class CTranslate2:
    def __init__(self, folder: str, converted: Path, precision: str, device: str) -> None:
        library: Any = import_module("ctranslate2")
        if not converted.exists():
            library.converters.TransformersConverter(folder).convert(str(converted))
        self._generator = library.Generator(
            str(converted), device, compute_type=precision, intra_threads=torch.get_num_threads()
        )
        self._tokenizer = hf.AutoTokenizer.from_pretrained(folder)

    def __call__(self, prompt: str, strategies: slice, tokens: int) -> None:
        pieces = self._tokenizer.tokenize(prompt)
        for settings in _FIVE_IN_CTRANSLATE2[strategies]:
            (result,) = self._generator.generate_batch(
                [pieces], min_length=tokens, max_length=tokens, include_prompt_in_result=False, **settings
            )
            assert len(result.sequences_ids[0]) >= tokens - 1


def mask_filler(folder: str, device: str) -> Callable[[str], object]:
    pipeline: Callable[[str], object] = hf.pipeline("fill-mask", folder, device=device)
    return pipeline


class OnnxMaskFiller:
    """The model of `transformers`, exported for texts as long as `example`."""

    def __init__(self, folder: str, path: Path, example: str) -> None:
        self._tokenizer, model = (
            hf.AutoTokenizer.from_pretrained(folder),
            hf.AutoModelForMaskedLM.from_pretrained(folder),
        )
        ids = self._tokenizer(example, return_tensors="pt").input_ids
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(model, (ids,), path, input_names=["ids"], dynamo=False)
        self._session = onnx_runtime().InferenceSession(path)

    def __call__(self, text: str) -> list[str]:
        ids = self._tokenizer(text, return_tensors="np").input_ids
        scores = torch.from_numpy(
            self._session.run(None, {"ids": ids})[0][ids == self._tokenizer.mask_token_id]
        )
        return [self._tokenizer.decode(each) for each in scores[0].softmax(0).topk(5).indices]


class Learner:
    """The loop of `Trainer`, with its fused AdamW and its clipping."""

    def __init__(self, model: Any, device: str) -> None:
        self.model = model.to(device).train()
        self._optimiser = torch.optim.AdamW(model.parameters(), 3e-5, fused=True)

    def step(self, inputs: dict[str, torch.Tensor]) -> float:
        device = self.model.device
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = self.model(**{name: each.to(device) for name, each in inputs.items()}).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()
        return float(loss.detach())


class Classifier(Learner):
    def __init__(self, folder: str, device: str) -> None:
        super().__init__(hf.AutoModelForSequenceClassification.from_pretrained(folder), device)
        self._tokenizer = hf.AutoTokenizer.from_pretrained(folder)

    def __call__(self, rows: Sequence[tuple[str, int]]) -> None:
        for start in range(0, len(rows), 32):
            texts, labels = zip(*rows[start : start + 32], strict=True)
            self.step(
                {
                    **self._tokenizer(list(texts), padding=True, return_tensors="pt"),
                    "labels": torch.tensor(labels),
                }
            )


def trainer(folder: str) -> Callable[[Sequence[tuple[str, int]], Sequence[tuple[str, int]], int], float]:
    """`Trainer`'s own recipe, in batches of 16 that are grouped by length. It returns the test accuracy."""

    def train(training: Sequence[tuple[str, int]], test: Sequence[tuple[str, int]], seed: int) -> float:
        hf.set_seed(seed)
        tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        model = hf.AutoModelForSequenceClassification.from_pretrained(folder)
        learned, scored = (
            [{**tokenizer(text), "label": label} for text, label in rows]
            for rows in (training, sorted(test, key=lambda row: len(row[0])))
        )
        with tempfile.TemporaryDirectory() as out:
            arguments = hf.TrainingArguments(
                out,
                per_device_train_batch_size=16,
                per_device_eval_batch_size=32,
                train_sampling_strategy="group_by_length",
                save_strategy="no",
                disable_tqdm=True,
                seed=seed,
            )
            fitting = hf.Trainer(model, arguments, train_dataset=learned, processing_class=tokenizer)
            fitting.remove_callback(hf.PrinterCallback)
            fitting.train()
            fitting.save_model()
            answers = fitting.predict(scored)
        return float((answers.predictions.argmax(1) == answers.label_ids).mean())

    return train


class Pretrainer(Learner):
    """A tiny `BertForPreTraining` with that model's tokenizer."""

    def __init__(self, folder: str, device: str, corpus: Path) -> None:
        tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        config = hf.BertConfig(
            vocab_size=len(tokenizer),
            hidden_size=128,
            num_hidden_layers=2,
            num_attention_heads=4,
            intermediate_size=512,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
        )
        super().__init__(hf.BertForPreTraining(config), device)
        self._collate, self._rows = (
            hf.DataCollatorForLanguageModeling(tokenizer),
            128 if device == "cuda" else 16,
        )
        self._ids = tokenizer(corpus.read_text(encoding="utf-8"), add_special_tokens=False)["input_ids"]

    def __call__(self, steps: int) -> int:
        """Returns the tokens read."""
        for _ in range(steps):
            starts = torch.randint(len(self._ids) - 64, (self._rows,)).tolist()
            inputs = self._collate([{"input_ids": self._ids[start : start + 64]} for start in starts])
            self.step({**inputs, "next_sentence_label": torch.randint(2, (self._rows,))})
        return 64 * self._rows * steps


def main(work: str, folder: str, device: str, given: str) -> None:
    if work == "fill-mask":
        print(mask_filler(folder, device)(given), flush=True)
    elif work == "generate":
        Writer(folder, device)(given, slice(5), 64)
    elif work == "finetune":
        rows = [line.split("\t") for line in Path(given).read_text(encoding="utf-8").splitlines()[1:]]
        Classifier(folder, device)([(text, int(label)) for text, label in rows])
    else:
        Pretrainer(folder, device, Path(given))(10)


if __name__ == "__main__":
    main(*sys.argv[1:5])
