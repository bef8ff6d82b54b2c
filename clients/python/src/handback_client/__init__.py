"""Ask a person to take over a browser agent's page, through the handback proxy.

These functions take a page of Playwright's sync API. `handback_client.aio` has the same for its
async API, and `handback_client.browser_use` serves browser-use.
"""

from ._errors import ErrorCode, HandbackError
from ._pauses import wait_out_pauses
from ._proxy import Proxy, start_proxy
from ._sync import blocked_actions, detect_walls, ensure_human, raise_hand, run_need_human
from ._tool import NEED_HUMAN_TOOL
from ._types import Blocked, Handoff, Mode, Options, Outcome, Wall

__all__ = [
    "NEED_HUMAN_TOOL",
    "Blocked",
    "ErrorCode",
    "HandbackError",
    "Handoff",
    "Mode",
    "Options",
    "Outcome",
    "Proxy",
    "Wall",
    "blocked_actions",
    "detect_walls",
    "ensure_human",
    "raise_hand",
    "run_need_human",
    "start_proxy",
    "wait_out_pauses",
]
