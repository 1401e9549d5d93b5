r"""Lists typed on one line: `one, "two, three", \n`. Quotes keep commas and outer spaces."""

import re

_QUOTED = r'"(?:\\.|[^"\\])*"'
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}


def split_at_commas(line: str) -> list[str]:
    """The items, still quoted."""
    return [item.strip() for item in re.findall(f"(?:{_QUOTED}|[^,])+", line) if item.strip()]


def unquoted(item: str) -> str:
    inner = item[1:-1] if re.fullmatch(_QUOTED, item) else item
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), inner)


def quoted(text: str) -> str:
    escaped = text.translate({ord(character): f"\\{name}" for name, character in _ESCAPES.items()})
    return f'"{escaped}"' if re.search(r'[,"\\]|^\s|\s$', escaped) else escaped


def read_list(line: str) -> tuple[str, ...]:
    return tuple(filter(None, map(unquoted, split_at_commas(line))))
