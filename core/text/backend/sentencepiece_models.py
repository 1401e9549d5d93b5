"""Builds a backend from SentencePiece's own files, for the checkpoints that have no tokenizer.json."""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from core.text.backend.settings import Style, TokenizerSettings
from core.text.backend.styles import add_start_and_end, apply_style

_ALGORITHMS = {"Unigram": 1, "BPE": 2}
_UNKNOWN, _CONTROL, _USER_DEFINED = 2, 3, 4  # types of piece
# fairseq's own first tokens, and how many of SentencePiece's they replace
_FAIRSEQ = {
    "xlm-roberta": (("<s>", "<pad>", "</s>", "<unk>"), 3),
    "camembert": (("<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED"), 1),
}
_NEVER = -1e4  # the score, for each of its characters, of a piece that only the other language has


def _parsed(content: bytes, algorithm: str = "Unigram") -> Any:
    from google.protobuf.message import DecodeError

    schema: Any = import_module("sentencepiece.sentencepiece_model_pb2")
    try:
        model = schema.ModelProto.FromString(content)
    except DecodeError as error:
        raise ValueError("it is no SentencePiece model") from error
    if not model.pieces or model.trainer_spec.model_type != _ALGORITHMS[algorithm]:
        raise ValueError(f"it is no {algorithm} model, and any other kind needs a tokenizer.json beside it")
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


def _llama(model: Any, settings: TokenizerSettings) -> tokenizers.Tokenizer:
    """SentencePiece keeps no merges. Any two pieces that spell a third merge, in the order of the third."""
    ids = {each.piece: index for index, each in enumerate(model.pieces)}
    cuts = ((piece[:at], piece[at:]) for piece in ids for at in range(1, len(piece)))
    merges = [(left, right) for left, right in cuts if left in ids and right in ids]
    backend = tokenizers.Tokenizer(models.BPE(ids, merges, fuse_unk=True, byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence(
        steps if settings.add_prefix_space is False else [*steps, decoders.Strip(" ", left=1)]
    )
    backend.add_special_tokens([each.piece for each in model.pieces if each.type in (_UNKNOWN, _CONTROL)])
    own = [each.piece for each in model.pieces if each.type == _USER_DEFINED]
    if settings.tokenizer_class:
        apply_style(backend, "llama", settings)
        backend.add_tokens([tokenizers.AddedToken(piece, normalized=False) for piece in own])
    else:
        _follow_file(backend, model.normalizer_spec, own)
    add_start_and_end(backend, settings, "<s>", "</s>")
    return backend


def _follow_file(backend: tokenizers.Tokenizer, rules: Any, whole: Sequence[str]) -> None:
    """With no class named, `transformers` does as SentencePiece itself does."""
    table = rules.precompiled_charsmap
    steps: list[Any] = [normalizers.Precompiled(table)] if table else []
    if rules.remove_extra_whitespaces:
        steps.append(normalizers.Replace(tokenizers.Regex(r"\A +| +\z| (?= )"), ""))
    steps += [normalizers.Prepend("▁")] * rules.add_dummy_prefix
    backend.normalizer = normalizers.Sequence([*steps, normalizers.Replace(" ", "▁")])
    if whole:
        pattern = "|".join(map(re.escape, sorted(whole, key=len, reverse=True)))
        backend.pre_tokenizer = pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
        backend.model.ignore_merges = True


def single_model(style: Style, content: bytes, settings: TokenizerSettings) -> tokenizers.Tokenizer:
    """The one file of Llama, XLM-R, CamemBERT, DeBERTa or T5."""
    if style == "llama":
        return _llama(_parsed(content, "BPE"), settings)
    model = _parsed(content)
    pieces = [(each.piece, each.score) for each in model.pieces]
    specials = [each.piece for each in model.pieces if each.type in (_UNKNOWN, _CONTROL)]
    if style in _FAIRSEQ:
        own, replaced = _FAIRSEQ[style]
        pieces = [*((name, 0.0) for name in own), *pieces[replaced:], ("<mask>", 0.0)]
        backend = _unigram(model, pieces, own.index("<unk>"))
        apply_style(backend, style, settings)
        backend.add_special_tokens([*own, *specials, "<mask>"])
        _set_template(backend, "<s> $A </s>", "<s> $A </s> </s> $B </s>", "<s>", "</s>")
        return backend
    if style == "deberta":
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
