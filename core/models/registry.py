"""The families that Clozelab can load. Their code needs torch, so it is imported on first use."""

from pathlib import Path
from typing import Any

from core.jobs.errors import ClozelabError
from core.models.nearest import suggestion
from core.storage.files import read_json

# By the `model_type` of config.json: where its `Architecture` is
FAMILIES = {
    "bert": "core.models.families.bert:Bert",
    "distilbert": "core.models.families.distilbert:DistilBert",
    "roberta": "core.models.families.roberta:Roberta",
    "xlm-roberta": "core.models.families.roberta:XlmRoberta",
    "camembert": "core.models.families.roberta:Camembert",
    "mpnet": "core.models.families.mpnet:MpNet",
    "electra": "core.models.families.electra:Electra",
    "deberta-v2": "core.models.families.deberta:Deberta",
    "modernbert": "core.models.families.modernbert:ModernBert",
    "gpt_neox": "core.models.families.gpt_neox:GptNeox",
    "gpt2": "core.models.families.gpt2:Gpt2",
    "llama": "core.models.families.llama:Llama",
    "qwen2": "core.models.families.llama:Qwen2",
    "qwen3": "core.models.families.llama:Qwen3",
    "t5": "core.models.families.t5:T5",
    "mt5": "core.models.families.t5:MultilingualT5",
    "bart": "core.models.families.bart:Bart",
    "marian": "core.models.families.bart:Marian",
}


def read_stored_config(folder: Path, name: str) -> dict[str, Any]:
    """A folder's config.json, refused unless we have the architecture."""
    stored = read_json(folder / "config.json")
    family = stored.get("model_type")
    if not isinstance(family, str) or family not in FAMILIES:
        if not family:
            raise ClozelabError(
                f"{name} names no model_type in its config.json. Clozelab can load: {', '.join(FAMILIES)}."
            )
        found = f"has the architecture “{family}”"
        raise ClozelabError(f"{name} {found}, which Clozelab cannot load. {suggestion(stored)}")
    return stored


def read_decoding_settings(folder: Path) -> dict[str, Any]:
    """As `ModelConfig.decoding`, without torch."""
    path = folder / "generation_config.json"
    return (read_json(path) if path.is_file() else {}) or read_json(folder / "config.json")
