"""Makes tokenizers: trains a vocabulary, builds a tokenizer from it, or keeps only another's whole words."""

import json
from collections.abc import Iterable
from contextlib import closing

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from core.text.backend.loading import prepare
from core.text.backend.settings import tokenizer_settings
from core.text.backend.tokenizer import Tokenizer
from core.text.spelling import Scheme
from core.text.vocabulary import SPECIALS, Vocabulary


def _backend(scheme: Scheme, model: models.Model, *, lowercase: bool) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer(model)
    if scheme is Scheme.BYTE_LEVEL:
        backend.normalizer = normalizers.Lowercase() if lowercase else None
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
    else:
        # BERT also strips accents, which would ruin the many scripts that write vowels as marks.
        backend.normalizer = normalizers.BertNormalizer(lowercase=lowercase, strip_accents=False)
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        backend.decoder = decoders.WordPiece()
    return backend


def train_vocabulary(
    scheme: Scheme, passages: Iterable[str], alphabet: Iterable[str], size: int, *, lowercase: bool
) -> Vocabulary:
    """The most frequent words; or the most frequent adjacent pair merged, again and again.

    WordPiece is trained as the `tokenizers` library trains it: by BPE's rule, with ## on later pieces.
    `alphabet` has every character of the passages.
    """
    specials = list(SPECIALS.values())
    backend = _backend(
        scheme, models.WordLevel() if scheme is Scheme.WORDS else models.BPE(), lowercase=lowercase
    )
    trainer: trainers.Trainer
    if scheme is Scheme.WORDS:
        trainer = trainers.WordLevelTrainer(vocab_size=size, special_tokens=specials, show_progress=False)
    elif scheme is Scheme.BYTE_LEVEL:
        bytes_ = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=size, special_tokens=specials, initial_alphabet=bytes_, show_progress=False
        )
    else:
        # The trainer would number its ## letters in no fixed order, and ties between pairs go by number.
        specials += [f"##{letter}" for letter in _later_letters(backend, alphabet)]
        trainer = trainers.BpeTrainer(
            vocab_size=size, special_tokens=specials, continuing_subword_prefix="##", show_progress=False
        )
    # The library never lets go of its iterator. A closed generator at least lets go of the passages.
    with closing(passage for passage in passages) as feed:
        backend.train_from_iterator(feed, trainer)
    learned = json.loads(backend.to_str())["model"]
    entries = tuple(sorted(learned["vocab"], key=learned["vocab"].get))
    return Vocabulary(scheme, entries, tuple(map(tuple, learned.get("merges", ()))), lowercase)


def _later_letters(backend: tokenizers.Tokenizer, alphabet: Iterable[str]) -> list[str]:
    """The characters that can stand inside a word."""
    normalised = backend.normalizer.normalize_str(" ".join(f"a{letter}" for letter in alphabet))
    words = backend.pre_tokenizer.pre_tokenize_str(normalised)
    return sorted({letter for word, _ in words for letter in word[1:]})


def build_tokenizer(vocabulary: Vocabulary, size: int) -> Tokenizer:
    """The tokenizer that training would have given, had it stopped at `size` entries."""
    ids = {entry: index for index, entry in enumerate(vocabulary.entries[:size])}
    model: models.Model
    if vocabulary.scheme is Scheme.BYTE_LEVEL:
        model = models.BPE(ids, list(vocabulary.merges_within(size)))
    elif vocabulary.scheme is Scheme.WORDPIECE:
        model = models.WordPiece(ids, unk_token=SPECIALS["unk"])
    else:
        model = models.WordLevel(ids, unk_token=SPECIALS["unk"])
    backend = _backend(vocabulary.scheme, model, lowercase=vocabulary.lowercase)
    backend.add_special_tokens(list(SPECIALS.values()))
    backend.post_processor = processors.BertProcessing(("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"]))
    settings = {f"{role}_token": name for role, name in SPECIALS.items()}
    settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    files = {"tokenizer.json": backend.to_str(), "tokenizer_config.json": json.dumps(settings, indent=2)}
    return prepare(
        backend, tokenizer_settings(settings), {name: text.encode() for name, text in files.items()}
    )


def word_dictionary(source: Tokenizer) -> Tokenizer:
    """A tokenizer with only those entries of `source` that can stand alone: what is left without subwords."""
    if source.scheme is Scheme.WORDS:
        return source
    spellings = (source.spell(token_id).decode(errors="replace") for token_id in source.ordinary_ids)
    # A mark stands alone even where it has no space before it.
    words = (word.strip() for word in spellings if word[:1] == " " or (len(word) == 1 and not word.isalnum()))
    entries = tuple(
        dict.fromkeys((*SPECIALS.values(), *(word for word in words if word and "\ufffd" not in word)))
    )
    dictionary = build_tokenizer(Vocabulary(Scheme.WORDS, entries, (), source.lowercases), len(entries))
    if source.scheme is Scheme.WORDPIECE:
        dictionary.backend.normalizer = source.backend.normalizer  # it may strip accents
    return dictionary
