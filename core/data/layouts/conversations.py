"""Recognises conversations, which no task takes."""

from typing import Any

from core.data.files.table import Table, plain_name
from core.jobs.errors import ClozelabError

_SPEAKER, _SAID = {"role", "from", "speaker", "author"}, {"content", "value", "text", "utterance", "parts"}
_NAMES = ("messages", "conversations", "conversation", "dialog", "dialogue", "turns", "utterances", "chat")
_ROLES = {"system", "user", "assistant", "human", "gpt", "tool"}


def _is_turn(value: Any) -> bool:
    return isinstance(value, dict) and bool(_SPEAKER & value.keys() and _SAID & value.keys())


def refuse_conversations(table: Table) -> None:
    for index, name in enumerate(table.names):
        profile, plain = table.profile(index), plain_name(name)
        lists = [each for each in profile.structures if isinstance(each, list) and each]
        if (
            any(_is_turn(each[0]) or plain in _NAMES for each in lists)
            or any(map(_is_turn, profile.structures))
            or (
                plain in _SPEAKER
                and {"user", "assistant"} <= set(profile.cells) <= _ROLES
                and len(table.names) == 2
            )
        ):
            raise ClozelabError(
                f"{table.name} holds conversations (“{name}”), and Clozelab has no task for them. Save each "
                "question with its answer, for --task seq2seq; or choose a column of plain text "
                "(--text-column)."
            )
