"""The preset to suggest in place of a model that Clozelab cannot load."""

from collections.abc import Mapping
from typing import Any

_BY_HEAD = {
    "TokenClassification": "bert-base-NER",
    "QuestionAnswering": "distilbert-base-cased-distilled-squad",
    "SequenceClassification": "distilbert-base-uncased-finetuned-sst-2-english",
}
_SUMMARISERS = ("bart", "pegasus", "pegasus_x", "bigbird_pegasus", "led", "longt5", "prophetnet")
_EARLY_DECODERS = ("gpt2", "openai-gpt", "gpt_neo", "gptj", "opt", "bloom", "ctrl", "xglm", "xlnet")
_MULTILINGUAL = 100_000  # entries in the vocabulary


def nearest_preset(stored: Mapping[str, Any]) -> str:
    """The preset most like a model, judging by its config.json."""
    family, classes = stored.get("model_type"), str(stored.get("architectures"))

    def size(setting: str) -> int:
        return value if isinstance(value := stored.get(setting), int) else 0

    if stored.get("is_encoder_decoder"):
        return "bart-large-cnn" if family in _SUMMARISERS else "flan-t5-small"
    if family in _EARLY_DECODERS or family == "gpt_neox":
        return "pythia-70m" if family in ("gpt_neo", "gptj", "gpt_neox") else "gpt2"
    if any(kind in classes for kind in ("CausalLM", "LMHead", "ConditionalGeneration")):
        return "SmolLM2-135M-Instruct"
    if size("vocab_size") > _MULTILINGUAL and family != "deberta-v2":
        return "xlm-roberta-base"
    if size("max_position_embeddings") > 1024:
        return "ModernBERT-base"
    return next((preset for head, preset in _BY_HEAD.items() if head in classes), "bert-base-uncased")


def suggestion(stored: Mapping[str, Any]) -> str:
    return f"The nearest model that works is {nearest_preset(stored)}."
