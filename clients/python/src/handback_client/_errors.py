import re
from typing import Literal, cast, get_args

ErrorCode = Literal[
    "invalid_option",
    "invalid_mode",
    "empty_action",
    "browser_unusable",
    "no_such_tab",
    "already_raised",
    "concurrency_limit",
    "unknown_handoff",
    "forbidden",
    "policy_denied",
    "agent_stopped",
    "too_large",
    "shutting_down",
    "no_proxy",
    "proxy_failed",
]

_REFUSAL = re.compile(rf"\b({'|'.join(get_args(ErrorCode))}): (.*)")
_NO_PROXY = (
    "This browser is not connected through handback. Run `handback proxy` and connect to "
    "http://127.0.0.1:9223 over CDP, or connect to the address that start_proxy() returns."
)


class HandbackError(Exception):
    """A refusal of the proxy's, or this package's own `no_proxy` or `proxy_failed`."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def explain(cause: Exception) -> HandbackError:
    """Playwright wraps the proxy's `<code>: <message>` in words, and browser-use in a dict."""
    detail = next(iter(cause.args), None)
    text = str(detail.get("message") if isinstance(detail, dict) else cause)
    if refusal := _REFUSAL.search(text):
        return HandbackError(cast(ErrorCode, refusal[1]), refusal[2])
    if "wasn't found" in text:
        return HandbackError("no_proxy", _NO_PROXY)
    return HandbackError("browser_unusable", text)
