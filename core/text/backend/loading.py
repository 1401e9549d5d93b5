"""Reads a tokenizer from a model's folder, so that it gives the ids that `transformers` gives."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import tokenizers
from msgspec.structs import asdict
from tokenizers import decoders, models, pre_tokenizers

from core.jobs.errors import ClozelabError
from core.storage.files import read_json
from core.text.backend.sentencepiece_models import one_language, single_model
from core.text.backend.settings import Named, Style, TokenizerSettings, read_tokenizer_settings
from core.text.backend.styles import apply_style, byte_level, wordpiece
from core.text.backend.tokenizer import Template, Tokenizer, TranslationTokenizer, without_word_cache
from core.text.chat import ChatTemplate
from core.text.spelling import Scheme
from core.text.tokenizer_files import NEEDED, files_in, vocabulary_files

_ADDED = "added_tokens.json"
_STYLES_OF_FILE: dict[str, tuple[Style, ...]] = {
    "spm.model": ("deberta",),
    "spiece.model": ("t5",),
    "sentencepiece.bpe.model": ("xlm-roberta", "camembert"),
    "tokenizer.model": ("llama",),
}
_ROLES = ("bos", "eos", "unk", "pad", "cls", "sep", "mask")
# A run's snapshots have one tokenizer, and so have a model and its copy for gradients.
_in_use = WeakValueDictionary[tuple[object, ...], Tokenizer]()


def load_tokenizer(folder: Path) -> Tokenizer:
    files = {name: (folder / name).read_bytes() for name in files_in(folder)}
    settings, style = read_tokenizer_settings(folder, has_json="tokenizer.json" in files)
    key = (style, *files.items())
    return _in_use.get(key) or _in_use.setdefault(key, _read(folder, files, settings, style))


def _read(
    folder: Path, files: Mapping[str, bytes], settings: TokenizerSettings, style: Style | None
) -> Tokenizer:
    if not vocabulary_files(files):
        raise ClozelabError(f"{folder} has no tokenizer: it needs {NEEDED}.")
    source = vocabulary_files(files)[0]
    if style and style not in _STYLES_OF_FILE.get(source, (style,)):
        raise ClozelabError(
            f"{folder} needs tokenizer.json: its kind of tokenizer is not read from {source}."
        )
    try:
        if source == "source.spm":
            return _for_translation(folder, settings, files)
        if source == "tokenizer.json":
            backend = tokenizers.Tokenizer.from_buffer(files[source])
            apply_style(backend, style, settings)
        elif source.endswith(".model"):
            backend = single_model(style or _STYLES_OF_FILE[source][0], files[source], settings)
        else:
            backend = (
                wordpiece(folder, settings) if source == "vocab.txt" else byte_level(folder, settings, style)
            )
        _add_tokens(
            backend,
            settings,
            read_json(folder / _ADDED) if _ADDED in files and source != "tokenizer.json" else {},
        )
        return prepare(backend, settings, files)
    except Exception as error:
        # The library reports a bad file with these two. Any other type is a bug, in it or in Clozelab.
        if type(error) not in (Exception, ValueError):
            raise
        raise ClozelabError(f"{folder / source} is damaged: {error}.") from error


def _for_translation(folder: Path, settings: TokenizerSettings, files: Mapping[str, bytes]) -> Tokenizer:
    vocabulary = read_json(folder / "vocab.json")
    source, target = (
        vars(prepare(one_language(files[name], vocabulary), settings, files))
        for name in ("source.spm", "target.spm")
    )
    size = len(vocabulary)
    return TranslationTokenizer(**source, entries=size, target=TranslationTokenizer(**target, entries=size))


def _add_tokens(
    backend: tokenizers.Tokenizer, settings: TokenizerSettings, listed: Mapping[str, Any]
) -> None:
    """Those that only the settings or added_tokens.json have, in the order of their ids."""
    added = {str(number): Named(name) for name, number in listed.items()} | settings.added_tokens_decoder
    if not all(map(str.isdecimal, added)):
        raise ValueError("the ids of its added tokens must be numbers")
    known = {token.content for token in backend.get_added_tokens_decoder().values()}
    for _, token in sorted(added.items(), key=lambda pair: int(pair[0])):
        if token.content not in known:
            normalized = not token.special if token.normalized is None else token.normalized
            flags = asdict(token)
            flags["normalized"] = normalized
            backend.add_tokens([tokenizers.AddedToken(**flags)])
    named = (settings.token(role) for role in _ROLES)
    # A byte-level vocabulary has a plain `!`, which stays text even if it pads.
    backend.add_special_tokens(
        [
            name
            for name in named
            if len(name) > 2 and name not in known and backend.token_to_id(name) is not None
        ]
    )


def prepare(
    backend: tokenizers.Tokenizer, settings: TokenizerSettings, files: Mapping[str, bytes]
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
        found = (backend.token_to_id(settings.token(role, default)) for default in defaults)
        return next((token_id for token_id in found if token_id is not None), None)

    return Tokenizer(
        without_word_cache(backend),
        _scheme(backend),
        template,
        frozenset(specials),
        mask_id=find("mask", "[MASK]", "<mask>"),
        unknown_id=find("unk", "[UNK]", "<unk>"),
        files=files,
        chat=_chat_template(settings, files),
        cuts_start=settings.truncation_side == "left",
    )


def _chat_template(settings: TokenizerSettings, files: Mapping[str, bytes]) -> ChatTemplate | None:
    source = files.get("chat_template.jinja", b"").decode(errors="replace") or settings.chat_template
    if isinstance(source, list):
        source = next((each.template for each in source if each.name == "default"), None)
    named = {f"{role}_token": settings.token(role) for role in _ROLES if settings.token(role)}
    return ChatTemplate(source, named) if source else None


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
