"""What the adapter_config.json of a PEFT adapter says. A setting is honoured, or refused by name."""

import re
from pathlib import Path

import msgspec

from core.jobs.errors import ClozelabError
from core.models.config import Head
from core.models.settings import SettingError, UnsupportedError, read_settings, refuse_variants
from core.storage.files import read_json

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_HEADS = {"SEQ_CLS": Head.CLASSIFIER, "TOKEN_CLS": Head.TAGGER, "QUESTION_ANS": Head.SPAN}
# They matter only in training, or say what the stored tensors show.
_IDLE = {"peft_type", "peft_version", "auto_mapping", "inference_mode", "runtime_config", "lora_dropout"}
_IDLE |= {"r", "rank_pattern", "target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"}
_IDLE |= {"bias", "modules_to_save", "fan_in_fan_out", "eva_config", "megatron_core", "qalora_group_size"}
# The other starts, such as PiSSA's, also change the base model's weights.
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")


class AdapterSettings(msgspec.Struct, kw_only=True):
    base_model_name_or_path: str | None = None
    revision: str | None = None
    task_type: str | None = None
    lora_alpha: float = 8
    alpha_pattern: dict[str, float] | None = None
    use_rslora: bool = False
    init_lora_weights: bool | str = True

    def __post_init__(self) -> None:
        try:
            self.alpha_of("")
        except re.error as error:
            raise ValueError(f"alpha_pattern: {error}") from error

    def alpha_of(self, layer: str) -> float:
        own = [
            each
            for key, each in (self.alpha_pattern or {}).items()
            if re.fullmatch(rf"(.*\.)?({key})", layer)
        ]
        return own[0] if own else self.lora_alpha

    @property
    def base(self) -> str:
        return "@".join(filter(None, (self.base_model_name_or_path, self.revision)))

    @property
    def head(self) -> Head | None:
        """The one that was trained with it."""
        return _HEADS.get(self.task_type or "")


def read_adapter(folder: Path) -> AdapterSettings:
    stored = read_json(path := folder / ADAPTER_CONFIG)
    try:
        refuse_variants(stored, peft_type="LORA")
        settings = read_settings(stored, AdapterSettings)
        known = _IDLE.union(settings.__struct_fields__)
        refuse_variants(stored, **{name: None for name in stored if stored[name] and name not in known})
        if settings.init_lora_weights not in _PLAIN_STARTS:
            raise UnsupportedError(f"init_lora_weights = {settings.init_lora_weights} is not supported")
        if not settings.base_model_name_or_path:
            raise SettingError("it names no base_model_name_or_path")
    except SettingError as error:
        advice = " Merge the adapter with peft's merge_and_unload, and open the saved model."
        raise ClozelabError(
            f"{path} cannot be used: {error}.{advice * isinstance(error, UnsupportedError)}"
        ) from error
    return settings
