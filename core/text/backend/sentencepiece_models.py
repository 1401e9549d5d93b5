"""Builds a backend from SentencePiece's own files, for the checkpoints that have no tokenizer.json."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from core.text.backend.settings import TokenizerSettings

_UNIGRAM, _UNKNOWN, _CONTROL = 1, 2, 3  # the numbers of a model's type, and of two types of piece
_NEVER = -1e4  # the score, for each of its characters, of a piece that only the other language has


def _parsed(content: bytes) -> Any:
    from google.protobuf.message import DecodeError

    schema: Any = import_module("sentencepiece.sentencepiece_model_pb2")
    try:
        model = schema.ModelProto.FromString(content)
    except DecodeError as error:
        raise ValueError("it is no SentencePiece model") from error
    if not model.pieces or model.trainer_spec.model_type != _UNIGRAM:
        raise ValueError("it is no Unigram model, and any other kind needs a tokenizer.json beside it")
    return model


def _unigram(
    model: Any, pieces: Sequence[tuple[str, float]], unknown: int, *, lowercase: bool = False
) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer(models.Unigram(list(pieces), unknown))
    table = model.normalizer_spec.precompiled_charsmap
    backend.normalizer = normalizers.Sequence(
        [*[normalizers.Lowercase()] * lowercase, *([normalizers.Precompiled(table)] if table else [])]
    )
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return backend


def _set_template(backend: tokenizers.Tokenizer, single: str, pair: str, *specials: str) -> None:
    backend.add_special_tokens(list(specials))
    named = [(name, backend.token_to_id(name)) for name in specials]
    backend.post_processor = processors.TemplateProcessing(single=single, pair=pair, special_tokens=named)


def single_model(name: str, content: bytes, settings: TokenizerSettings) -> tokenizers.Tokenizer:
    """DeBERTa's `spm.model`, or T5's `spiece.model`."""
    model = _parsed(content)
    pieces = [(each.piece, each.score) for each in model.pieces]
    specials = [each.piece for each in model.pieces if each.type in (_UNKNOWN, _CONTROL)]
    if name == "spm.model":
        backend = _unigram(model, pieces, model.trainer_spec.unk_id, lowercase=bool(settings.do_lower_case))
        backend.add_special_tokens([*specials, "[MASK]"])
        _set_template(backend, "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", "[CLS]", "[SEP]")
        if settings.split_by_punct:
            steps = [pre_tokenizers.Punctuation(), pre_tokenizers.Metaspace()]
            backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
        return backend
    # mT5's sentinels are among its pieces. T5's follow them, the last first.
    sentinels = [piece for piece, _ in pieces if piece.startswith("▁<extra_id_")]
    if not sentinels:
        sentinels = [f"<extra_id_{number}>" for number in reversed(range(settings.extra_ids))]
        pieces += [(piece, 0.0) for piece in sentinels]
    backend = _unigram(model, pieces, model.trainer_spec.unk_id)
    backend.add_special_tokens(specials + sentinels)
    _set_template(backend, "$A </s>", "$A </s> $B </s>", "</s>")
    return backend


def one_language(content: bytes, vocabulary: Mapping[str, Any]) -> tokenizers.Tokenizer:
    """Marian splits each language with a model of its own, and numbers the pieces of both in vocab.json.

    The pieces that vocab.json lacks come last. They are unknown to the network.
    """
    if not {"<unk>", "</s>"} <= vocabulary.keys() or set(vocabulary.values()) != set(range(len(vocabulary))):
        raise ValueError("the vocab.json beside it must have <unk> and </s>, and number its entries from 0")
    model = _parsed(content)
    scores = {each.piece: each.score for each in model.pieces if each.type != _CONTROL}
    names = [*sorted(vocabulary, key=vocabulary.__getitem__), *sorted(scores.keys() - vocabulary.keys())]
    pieces = [(name, scores.get(name, _NEVER * len(name))) for name in names]
    backend = _unigram(model, pieces, vocabulary["<unk>"])
    backend.add_special_tokens([name for name in ("<unk>", "<pad>") if name in vocabulary])
    # A model of several target languages is told which by a first token such as >>fra<<.
    codes = (name for name in vocabulary if name.startswith(">>") and name.endswith("<<"))
    backend.add_tokens([tokenizers.AddedToken(name, normalized=False) for name in codes])
    _set_template(backend, "$A </s>", "$A $B </s>", "</s>")
    return backend
