"""Living with a pause that someone else started."""

import time
from typing import Protocol

from ._errors import HandbackError

HELD_COMMAND = "Page.getNavigationHistory"
"""It is harmless. A pause holds it, and answers or refuses it at its end."""
_LOOK_AGAIN_SECONDS = 0.25

# Playwright's own default.
_STEP_MS = 30_000
# The proxy's default --max-timeout, up to which a person can extend a handoff.
_LONGEST_PAUSE_MS = 60 * 60_000


class _HasTimeouts(Protocol):
    def set_default_timeout(self, timeout: float) -> None: ...
    def set_default_navigation_timeout(self, timeout: float) -> None: ...


def wait_out_pauses(page: _HasTimeouts, longest_pause_ms: float = _LONGEST_PAUSE_MS) -> None:
    """Makes the actions, waits and navigations of a page or a context outlast a pause.

    It serves the sync and the async API, and is not awaited. Playwright cannot lengthen a timeout
    that is running, so a step that is simply stuck also takes this long to fail.
    """
    page.set_default_timeout(longest_pause_ms + _STEP_MS)
    page.set_default_navigation_timeout(longest_pause_ms + _STEP_MS)


def is_taken(error: HandbackError) -> bool:
    """Whether another handoff has the browser context."""
    return error.code in ("forbidden", "already_raised")


def rest_after(looked_at: float) -> float:
    """The seconds until the next look. A handoff that pauses nobody holds no command."""
    return max(0, looked_at + _LOOK_AGAIN_SECONDS - time.monotonic())
