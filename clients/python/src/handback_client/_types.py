"""The proxy's options and answers, under Python's names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypedDict, TypeVar

Json = dict[str, Any]
Mode = Literal["takeover", "approval"]
Outcome = Literal[
    "resolved", "aborted", "approved", "denied", "timeout", "cancelled", "disconnected"
]

# Short waits keep a load balancer from closing a silent connection.
WAIT_MS = 20_000


class Options(TypedDict, total=False):
    mode: Mode
    action: str
    """What will be done if the person approves."""
    timeout_ms: float
    human_gone_grace_ms: float
    """How long a person who has left the viewer may stay away. By default, until the timeout."""
    labels: Mapping[str, str]
    auto_resume: bool
    mobile: bool | Mapping[str, int]
    storage_state: bool
    traceparent: str


@dataclass(frozen=True)
class Handoff:
    """How a handoff ended."""

    handoff_id: str
    mode: Mode
    reason: str
    target_id: str
    outcome: Outcome
    by: Literal["human", "operator", "channel", "agent", "auto", "system"]
    summary: str
    """A sentence that a model can act on."""
    duration_ms: int
    human_seen: bool
    ended_early: bool
    action: str | None = None
    note: str | None = None
    """From the person."""
    labels: dict[str, str] = field(default_factory=dict)
    storage_state: Json | None = field(default=None, repr=False)
    """In Playwright's format, if it was asked for."""

    @property
    def ok(self) -> bool:
        """Whether the outcome is `resolved` or `approved`."""
        return self.outcome in ("resolved", "approved")


@dataclass(frozen=True)
class Wall:
    kind: Literal[
        "cloudflare",
        "turnstile",
        "recaptcha",
        "hcaptcha",
        "datadome",
        "arkose",
        "press_and_hold",
        "one_time_code",
        "sign_in",
        "passkey",
        "site",
    ]
    reason: str
    """What to ask a person."""
    in_view: bool


@dataclass(frozen=True)
class Blocked:
    """Something that one of the proxy's rules refused."""

    rule: str
    outcome: Outcome
    summary: str
    """Tells a model which rule refused it, and not to try again."""


_Answer = TypeVar("_Answer", Handoff, Wall, Blocked)


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


def raise_params(reason: object, options: Mapping[str, object]) -> Json:
    return {"reason": reason} | {_camel(name): value for name, value in options.items()}


def wait_params(record: Json) -> Json:
    return {"handoffId": record["handoffId"], "maxWaitMs": WAIT_MS}


def blocks_params(cursor: str | None) -> Json:
    return {"cursor": cursor, "maxWaitMs": WAIT_MS}


def read(kind: type[_Answer], answer: Json) -> _Answer:
    names = (one.name for one in fields(kind))
    return kind(**{name: answer[_camel(name)] for name in names if _camel(name) in answer})


def disconnected(record: Json) -> Json:
    """The ending when a session goes with its tab or connection before the proxy can say so."""
    summary = "The tab or the browser is gone. Open the page again before you continue."
    return record | {"outcome": "disconnected", "by": "system", "summary": summary}
