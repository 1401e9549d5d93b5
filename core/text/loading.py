"""Reads a tokenizer from a model's folder, so that it gives the ids that `transformers` gives."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from core.jobs.errors import ClozelabError
from core.storage.files import read_json
from core.text.chat import ChatTemplate
from core.text.spelling import Scheme
from core.text.tokenizer import Template, Tokenizer
from core.text.tokenizer_files import TOKENIZER_FILES, has_tokenizer

_ADDED = "added_tokens.json"
_BERT_SPECIALS = {"unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "pad": "[PAD]", "mask": "[MASK]"}
_BPE_SPECIALS = ("<s>", "</s>", "<pad>", "<unk>", "<mask>", "<|endoftext|>")


def load_tokenizer(folder: Path) -> Tokenizer:
    files = {name: (folder / name).read_bytes() for name in TOKENIZER_FILES if (folder / name).is_file()}
    if not has_tokenizer(files):
        raise ClozelabError(
            f"{folder} has no tokenizer: it needs tokenizer.json, vocab.txt, or vocab.json with merges.txt."
        )
    settings: dict[str, Any] = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        settings |= read_json(folder / name) if name in files else {}
    source = next(name for name in ("tokenizer.json", "vocab.txt", "vocab.json") if name in files)
    try:
        if source == "tokenizer.json":
            backend = tokenizers.Tokenizer.from_buffer(files[source])
        else:
            backend = _wordpiece(folder, settings) if source == "vocab.txt" else _byte_level(folder, settings)
            _add_extra_tokens(backend, read_json(folder / _ADDED) if _ADDED in files else {})
        return prepare(backend, settings, files)
    except Exception as error:
        # The library reports a bad file with these two. Any other type is a bug, in it or in Clozelab.
        if type(error) not in (Exception, ValueError):
            raise
        raise ClozelabError(f"{folder / source} is damaged: {error}.") from error


def _named(settings: Mapping[str, Any], role: str, default: str) -> str:
    value = settings.get(f"{role}_token") or default
    return str(value["content"] if isinstance(value, dict) else value)


def _wordpiece(folder: Path, settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    names = {role: _named(settings, role, default) for role, default in _BERT_SPECIALS.items()}
    vocabulary = models.WordPiece.read_file(str(folder / "vocab.txt"))
    for role in ("unk", "cls", "sep"):
        if names[role] not in vocabulary:
            raise ValueError(f"it lacks {names[role]}")
    backend = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token=names["unk"]))
    backend.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings.get("do_lower_case", True),
    )
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(
        (names["sep"], vocabulary[names["sep"]]), (names["cls"], vocabulary[names["cls"]])
    )
    backend.add_special_tokens([name for name in names.values() if name in vocabulary])
    return backend


def _byte_level(folder: Path, settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    vocabulary, merges = models.BPE.read_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
    backend = tokenizers.Tokenizer(models.BPE(vocabulary, merges))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=settings.get("add_prefix_space", False))
    backend.decoder = decoders.ByteLevel()
    if "<s>" in vocabulary and "<mask>" in vocabulary:
        backend.post_processor = processors.RobertaProcessing(
            ("</s>", vocabulary["</s>"]), ("<s>", vocabulary["<s>"])
        )
    backend.add_special_tokens([name for name in _BPE_SPECIALS if name in vocabulary])
    return backend


def _add_extra_tokens(backend: tokenizers.Tokenizer, ids: Mapping[str, int]) -> None:
    backend.add_tokens(
        [name for name in sorted(ids, key=ids.__getitem__) if backend.token_to_id(name) is None]
    )


def prepare(
    backend: tokenizers.Tokenizer, settings: Mapping[str, Any], files: Mapping[str, bytes]
) -> Tokenizer:
    """Take over a backend, and set it up once so that nothing needs to change it again."""
    backend.no_padding()
    backend.no_truncation()
    template = _template(backend)
    backend.post_processor = None  # it would trim offsets, and the template now does its job
    backend.encode_special_tokens = True
    specials = {i: token.content for i, token in backend.get_added_tokens_decoder().items() if token.special}
    if isinstance(backend.model, models.Unigram):
        _prepare_unigram(backend, list(specials.values()))

    def find(role: str, *defaults: str) -> int | None:
        found = (backend.token_to_id(_named(settings, role, default)) for default in defaults)
        return next((token_id for token_id in found if token_id is not None), None)

    return Tokenizer(
        backend,
        _scheme(backend),
        template,
        frozenset(specials),
        mask_id=find("mask", "[MASK]", "<mask>"),
        unknown_id=find("unk", "[UNK]", "<unk>"),
        files=files,
        chat=_chat_template(settings, files),
    )


def _chat_template(settings: Mapping[str, Any], files: Mapping[str, bytes]) -> ChatTemplate | None:
    source = files.get("chat_template.jinja", b"").decode() or settings.get("chat_template")
    if isinstance(source, list):
        source = next((each["template"] for each in source if each["name"] == "default"), None)
    roles = [role for role in ("bos", "eos", "pad", "unk") if settings.get(f"{role}_token")]
    return (
        ChatTemplate(source, {f"{role}_token": _named(settings, role, "") for role in roles})
        if source
        else None
    )


def _prepare_unigram(backend: tokenizers.Tokenizer, specials: list[str]) -> None:
    steps: list[Any] = [backend.pre_tokenizer] if backend.pre_tokenizer else []
    if steps and isinstance(steps[0], pre_tokenizers.Metaspace):
        steps.insert(0, pre_tokenizers.WhitespaceSplit())  # as the reference: no token for a stray space
    if specials:
        # A Unigram vocabulary holds `</s>` as an ordinary piece too. Cutting it in two keeps it as text.
        pattern = "|".join(f"{re.escape(name[0])}(?={re.escape(name[1:])})" for name in specials)
        steps.append(pre_tokenizers.Split(tokenizers.Regex(pattern), "merged_with_previous"))
    backend.pre_tokenizer = pre_tokenizers.Sequence(steps)


def _scheme(backend: tokenizers.Tokenizer) -> Scheme:
    if isinstance(backend.model, models.WordPiece):
        return Scheme.WORDPIECE
    if isinstance(backend.model, models.WordLevel):
        return Scheme.WORDS
    return Scheme.BYTE_LEVEL if isinstance(backend.decoder, decoders.ByteLevel) else Scheme.SENTENCEPIECE


def _template(backend: tokenizers.Tokenizer) -> Template:
    """Learn the template by seeing what the backend puts around two probes."""

    def text_positions(encoding: tokenizers.Encoding) -> list[int]:
        return [index for index, added in enumerate(encoding.special_tokens_mask) if not added]

    single, pair = backend.encode("a"), backend.encode("a", "a")
    alone, both = text_positions(single), text_positions(pair)
    if not alone:
        raise ValueError("it cannot encode the letter a")
    first, second = both[: len(alone)], both[len(alone) :]
    return Template(
        opening=tuple(single.ids[: alone[0]]),
        closing=tuple(single.ids[alone[-1] + 1 :]),
        between=tuple(pair.ids[first[-1] + 1 : second[0]]),
        pair_closing=tuple(pair.ids[second[-1] + 1 :]),
        second_segment=pair.type_ids[second[0]],
    )
