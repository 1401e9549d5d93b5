"""Builds a backend from a bare vocabulary, and applies the settings that overrule tokenizer.json."""

from pathlib import Path

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from core.jobs.errors import ClozelabError
from core.text.backend.settings import Style, TokenizerSettings

_BERT_SPECIALS = {"unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "pad": "[PAD]", "mask": "[MASK]"}
_MPNET_SPECIALS = {"unk": "[UNK]", "cls": "<s>", "sep": "</s>", "pad": "<pad>", "mask": "<mask>"}
_BPE_SPECIALS = ("<s>", "</s>", "<pad>", "<unk>", "<mask>", "<|endoftext|>")
_SPACE = "▁"


def wordpiece(folder: Path, settings: TokenizerSettings) -> tokenizers.Tokenizer:
    vocabulary = models.WordPiece.read_file(str(folder / "vocab.txt"))
    usual = _BERT_SPECIALS if "[CLS]" in vocabulary or "<s>" not in vocabulary else _MPNET_SPECIALS
    names = {role: settings.token(role, default) for role, default in usual.items()}
    for role in ("unk", "cls", "sep"):
        if names[role] not in vocabulary:
            raise ClozelabError(f"{folder / 'vocab.txt'} is damaged: it lacks {names[role]}.")
    backend = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token=names["unk"]))
    backend.post_processor = (
        processors.BertProcessing if usual is _BERT_SPECIALS else processors.RobertaProcessing
    )((names["sep"], vocabulary[names["sep"]]), (names["cls"], vocabulary[names["cls"]]))
    backend.add_special_tokens([name for name in names.values() if name in vocabulary])
    apply_style(backend, "bert", settings)
    return backend


def byte_level(folder: Path, settings: TokenizerSettings, style: Style | None) -> tokenizers.Tokenizer:
    if style == "qwen2":
        raise ClozelabError(
            f"{folder} needs tokenizer.json: Qwen2Tokenizer splits words by a rule that is in it."
        )
    vocabulary, merges = models.BPE.read_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
    backend = tokenizers.Tokenizer(models.BPE(vocabulary, merges))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=bool(settings.add_prefix_space))
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens([name for name in _BPE_SPECIALS if name in vocabulary])
    if style != "gpt2" and {"<s>", "</s>", "<mask>"} <= vocabulary.keys():
        backend.post_processor = processors.RobertaProcessing(
            ("</s>", vocabulary["</s>"]), ("<s>", vocabulary["<s>"])
        )
    else:
        add_start_and_end(backend, settings, "<|endoftext|>", "<|endoftext|>")
    return backend


def add_start_and_end(backend: tokenizers.Tokenizer, settings: TokenizerSettings, bos: str, eos: str) -> None:
    """Add the start and end tokens, if the settings ask for them. `bos` and `eos` are their usual names."""
    start = [settings.token("bos", bos)] * bool(settings.add_bos_token)
    end = [settings.token("eos", eos)] * bool(settings.add_eos_token)
    ids = {name: backend.token_to_id(name) for name in start + end}
    if lacking := [name for name in ids if ids[name] is None]:
        raise ValueError(f"it lacks {lacking[0]}")
    if ids:
        backend.post_processor = processors.TemplateProcessing(
            single=[*start, "$A", *end],
            pair=[*start, "$A", *end, *start, "$B", *end],
            special_tokens=list(ids.items()),
        )


def apply_style(backend: tokenizers.Tokenizer, style: Style | None, settings: TokenizerSettings) -> None:
    """A file of another kind than its class says is left as it is."""
    model, spaced = backend.model, settings.add_prefix_space
    if style == "bert" and isinstance(model, models.WordPiece):
        backend.normalizer = normalizers.BertNormalizer(
            handle_chinese_chars=settings.tokenize_chinese_chars,
            strip_accents=settings.strip_accents,
            lowercase=settings.do_lower_case is not False,
        )
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif style in ("gpt2", "roberta") and isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel):
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=bool(spaced))
    elif style in ("t5", "xlm-roberta", "camembert") and isinstance(model, models.Unigram):
        scheme = "never" if style != "t5" and spaced is False else "always"
        backend.pre_tokenizer = pre_tokenizers.Metaspace(_SPACE, prepend_scheme=scheme)
    elif style == "llama" and isinstance(model, models.BPE) and not _reads_bytes(backend):
        # Unless it is legacy, a text that follows a special token gets no space before it.
        scheme = "never" if spaced is False else "always" if settings.legacy else "first"
        backend.normalizer = None
        backend.pre_tokenizer = pre_tokenizers.Metaspace(_SPACE, prepend_scheme=scheme, split=False)


def _reads_bytes(backend: tokenizers.Tokenizer) -> bool:
    steps = (each.__getstate__() for each in (backend.pre_tokenizer, backend.decoder) if each)
    return any(b'"ByteLevel"' in step for step in steps)
