"""A command's words as one line for this system's terminal, in which the user's text stays text."""

import re
import shlex
import sys
from collections.abc import Sequence

_BARE = re.compile(r"[\w./:\\-]+", re.ASCII)
# Between double quotes, PowerShell or cmd would act on these, or drop the word.
_NOT_INERT = re.compile(r'[$`"%!“”„\x00-\x1f]|\\\Z|\A\Z')


def as_text(words: Sequence[str]) -> str:
    return for_windows(words) if sys.platform == "win32" else shlex.join(words)


def for_windows(words: Sequence[str]) -> str:
    """For both PowerShell and cmd where that can be done, and else for PowerShell."""
    if not any(map(_NOT_INERT.search, words)):
        return " ".join(word if _BARE.fullmatch(word) else f'"{word}"' for word in words)
    # PowerShell 5 hands a program its words as they stand, and this makes PowerShell 7 do the same.
    line = " ".join(word if _BARE.fullmatch(word) else _literal(_for_program(word)) for word in words)
    return f"& {{ $PSNativeCommandArgumentPassing = 'Legacy'; {line} }}"


def _for_program(word: str) -> str:
    """As a Windows program splits its command line: quotes are doubled, and so are backslashes before one."""
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"
