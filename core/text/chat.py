"""A model's chat template: the Jinja text that wraps a message as the model was tuned to see it."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from core.jobs.errors import ClozelabError
from core.text.tokens import well_formed

BREAK = "\ufdd0"  # a code point that Unicode keeps for a program's own use
_TRAINING_TAGS = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")
# `transformers` passes the first two as None. A model that thought first would spend its tokens on that.
_DEFAULTS = {"tools": None, "documents": None, "enable_thinking": False}


@dataclass(frozen=True)
class ChatTemplate:
    source: str
    named_tokens: Mapping[str, str]  # `bos_token` and the like

    def render(self, turns: Iterable[tuple[str, str]], specials: Iterable[str], *, prompting: bool) -> str:
        """Each turn is a role and a text. If `prompting`, the start of the assistant's next turn follows.

        A special token that the user typed comes out with BREAK inside it, so that it stays text.
        """
        special = re.compile("|".join(map(re.escape, sorted(specials, key=len, reverse=True))) or "(?!)")
        messages = [
            {"role": role, "content": special.sub(lambda match: BREAK.join(match[0]), _without_break(text))}
            for role, text in turns
        ]
        template = _compiled(self.source)
        given = {"strftime_now": datetime.now().strftime, **_DEFAULTS, **self.named_tokens}
        try:
            return well_formed(template.render(messages=messages, add_generation_prompt=prompting, **given))
        except Exception as error:  # only the template's own code runs here, and it can raise anything
            raise ClozelabError(f"The model's chat template failed ({error}). Try without it.") from error


@lru_cache(4)
def _compiled(source: str) -> Any:
    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    # The template comes with the model, so it must not reach Python.
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = lambda value, **options: json.dumps(
        value, **{"ensure_ascii": False} | options
    )
    source = _TRAINING_TAGS.sub(lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}", source)
    try:
        return sandbox.from_string(source, {"raise_exception": _refuse})
    except TemplateError as error:
        raise ClozelabError(f"The model's chat template is not valid Jinja ({error}).") from error


def _without_break(text: str) -> str:
    return text.replace(BREAK, "\ufffd")


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
