"""Whether a file needs a multilingual model."""

from collections.abc import Sequence
from functools import lru_cache

from core.data.examples import Example, spread

_SAMPLE, _CHARACTERS = 200, 400
_MOST_FOREIGN = 0.1


def is_english(examples: Sequence[Example]) -> bool:
    sample = spread(examples, _SAMPLE)
    return _are_english(tuple(each.text[:_CHARACTERS] for each in sample))


@lru_cache(8)
def _are_english(texts: tuple[str, ...]) -> bool:
    """Short texts are only known together. Single texts show a file that mixes languages."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    classify = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True).classify
    foreign = sum(language != "en" and chance > 0.5 for language, chance in map(classify, texts))
    return bool(classify(" ".join(texts))[0] == "en" and foreign <= _MOST_FOREIGN * len(texts))
