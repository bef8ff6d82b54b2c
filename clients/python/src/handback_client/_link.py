"""What becomes of a handoff's link when the caller does not take it."""

import sys
from collections import deque
from collections.abc import Callable

from ._types import Json

_unheard: deque[str] = deque(maxlen=1)


def hold_warning(line: str) -> None:
    """Keeps the proxy's warning that it has no channel, which matters once a link goes unused."""
    _unheard.append(line)


def _warn_if_unheard() -> None:
    sys.stderr.writelines(list(_unheard))
    _unheard.clear()


def print_url(url: str) -> None:
    if sys.stderr.isatty():
        print(f"A person is needed: {url}", file=sys.stderr)
    else:
        _warn_if_unheard()


def pass_on(record: Json, on_url: Callable[[str], object]) -> object:
    """Returns what `on_url` does. An approval has no link to give it."""
    if "url" in record:
        return on_url(record["url"])
    if record["outcome"] == "pending":
        _warn_if_unheard()
    return None
