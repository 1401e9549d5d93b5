"""The families that Clozelab can load. Their code needs torch, so it is imported on first use."""

from pathlib import Path
from typing import Any

from core.jobs.errors import ClozelabError
from core.storage.files import read_json

# By the `model_type` of config.json: where its `Architecture` is
FAMILIES = {
    "bert": "core.models.families.bert:Bert",
    "distilbert": "core.models.families.distilbert:DistilBert",
    "roberta": "core.models.families.roberta:Roberta",
    "xlm-roberta": "core.models.families.roberta:XlmRoberta",
    "gpt2": "core.models.families.gpt2:Gpt2",
    "llama": "core.models.families.llama:Llama",
    "qwen2": "core.models.families.llama:Qwen2",
    "t5": "core.models.families.t5:T5",
}


def read_stored_config(folder: Path, name: str) -> dict[str, Any]:
    """A folder's config.json, refused unless we have the architecture."""
    stored = read_json(folder / "config.json")
    family = stored.get("model_type")
    if not isinstance(family, str) or family not in FAMILIES:
        found = f"has the architecture “{family}”" if family else "names no model_type in its config.json"
        raise ClozelabError(f"{name} {found}. Clozelab can load: {', '.join(FAMILIES)}.")
    return stored
