"""Conversations, as lists of turns under the usual names."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from core.data.files.table import Table, indented, plain_name
from core.jobs.errors import ClozelabError
from core.jobs.mentions import flag, hint

_SPEAKER, _SAID = ("role", "from", "speaker", "author"), ("content", "value", "text", "utterance", "parts")
_NAMES = ("messages", "conversations", "conversation", "dialog", "dialogue", "turns", "utterances", "chat")
_PROMPTS = ("prompt", "input", "context", "history", "question", "instruction")
_COMPLETIONS = ("completion", "response", "output", "answer", "target")
_ROLES = dict.fromkeys(("system", "developer"), "system") | dict.fromkeys(("user", "human"), "user")
_ROLES |= dict.fromkeys(("assistant", "gpt", "bot", "model", "chatgpt"), "assistant")


class Turn(NamedTuple):
    role: str  # system, user or assistant
    content: str


def _is_turn(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & _SPEAKER and value.keys() & _SAID)


def holds_turns(table: Table, index: int) -> bool:
    return any(
        isinstance(each, list) and each and _is_turn(each[0]) for each in table.profile(index).structures
    )


def conversation_column(table: Table, among: Iterable[int]) -> int | None:
    """With whole conversations, or with the prompts that another column completes."""
    among = list(among)
    found = [index for index in among if holds_turns(table, index)]
    is_completed = any(holds_turns(table, index) for index in table.named(_COMPLETIONS))
    prompts = table.named(_PROMPTS, among)[:1] if is_completed else []
    if len(named := table.named(_NAMES, found) or prompts or found) > 1:
        raise ClozelabError(
            f"{table.name} has conversations in {table.quoted(named)}. Choose one{hint('text_column')}."
        )
    return next(iter(named), None)


def completion_column(table: Table, prompts: int) -> int | None:
    """The column that goes on from `prompts`, unless those are whole conversations."""
    others = [index for index in range(len(table.names)) if index != prompts]
    lists = [each for each in table.profile(prompts).structures if isinstance(each, list)]
    are_whole = any(
        isinstance(turns, list) and turns[-1].role == "assistant" for turns in map(turns_in, lists)
    )
    return (
        None
        if are_whole and not table.named(_PROMPTS, [prompts])
        else next(iter(table.named(_COMPLETIONS, others)), None)
    )


def turns_in(value: Any) -> list[Turn] | str:
    """The turns; or why there are none, worded to follow “3 rows”."""
    if not isinstance(value, list) or not value or not all(map(_is_turn, value)):
        return "with no list of turns"
    turns = []
    for each in value:
        speaker, said = (next(each[key] for key in keys if key in each) for keys in (_SPEAKER, _SAID))
        if (role := _ROLES.get(str(speaker).strip().casefold())) is None:
            return f"with a turn of “{str(speaker)[:20]}”, which is not system, user or assistant"
        parts = [
            part.get("text") if isinstance(part, dict) else part
            for part in (said if isinstance(said, list) else [said])
        ]
        if not all(isinstance(part, str) for part in parts) or each.get("tool_calls"):
            return "with a turn that is not plain text"
        if each.get("weight") == 0:
            return "with a turn of weight 0, which would be learned all the same"
        if text := indented("".join(map(str, parts))):
            turns.append(Turn(role, text))
        elif role != "system":
            return "with an empty turn"
    return turns or "with no list of turns"


def refuse_conversations(table: Table) -> None:
    for index, name in enumerate(table.names):
        profile, plain = table.profile(index), plain_name(name)
        lists = [each for each in profile.structures if isinstance(each, list) and each]
        if (
            any(_is_turn(each[0]) or plain in _NAMES for each in lists)
            or any(map(_is_turn, profile.structures))
            or (
                plain in _SPEAKER
                and {"user", "assistant"} <= set(profile.cells) <= {*_ROLES, "tool"}
                and len(table.names) == 2
            )
        ):
            raise ClozelabError(
                f"{table.name} holds conversations (“{name}”), which {flag('task', 'chat')} takes if "
                "each row is a list "
                f"of turns with a role and a content. Or choose a column of plain text{hint('text_column')}."
            )
