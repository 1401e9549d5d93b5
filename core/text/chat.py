"""A model's chat template: the Jinja text that wraps a message as the model was tuned to see it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn

from core.jobs.errors import ClozelabError
from core.text.tokens import well_formed

# A lone surrogate, which no well-formed text has. It breaks up a special token that the user typed.
_BREAK = "\ud800"
_TRAINING_TAGS = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")


@dataclass(frozen=True)
class ChatTemplate:
    source: str
    named_tokens: Mapping[str, str]  # `bos_token` and the like

    def render(self, message: str, system: str, specials: Mapping[str, int]) -> list[str | int]:
        """Texts, and between them the ids of the template's special tokens. Typed ones stay text."""
        special = re.compile("|".join(map(re.escape, sorted(specials, key=len, reverse=True))) or "(?!)")
        messages = [
            {"role": role, "content": special.sub(lambda match: _BREAK.join(match[0]), well_formed(text))}
            for role, text in (("system", system), ("user", message))
            if text or role == "user"
        ]
        pieces = re.split(f"({special.pattern})", self._filled(messages))
        return [
            specials[piece] if index % 2 else piece.replace(_BREAK, "") for index, piece in enumerate(pieces)
        ]

    def _filled(self, messages: list[dict[str, str]]) -> str:
        from jinja2 import TemplateError
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        # The template comes with the model, so it must not reach Python.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = lambda value, **options: json.dumps(
            value, **{"ensure_ascii": False} | options
        )
        helpers: dict[str, Any] = {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
        source = _TRAINING_TAGS.sub(
            lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}", self.source
        )
        try:
            template = sandbox.from_string(source, helpers)
        except TemplateError as error:
            raise ClozelabError(f"The model's chat template is not valid Jinja ({error}).") from error
        try:
            return template.render(messages=messages, add_generation_prompt=True, **self.named_tokens)
        except Exception as error:  # only the template's own code runs here, and it can raise anything
            raise ClozelabError(f"The model's chat template failed ({error}). Try without it.") from error


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
