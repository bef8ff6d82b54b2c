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
# One that waits for another's sign-in may be asked in its place, and then has a link to pass on.
JOINED_WAIT_MS = 1000
# A saved state, a renewal of it, another's new sign-in, and at last a person.
MOST_TRIES = 4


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
    login: str
    """Be signed in as this: from its saved state, or else by a person, and then save it."""
    sign_in_again: bool
    """Ask a person even if the login has a saved state."""


@dataclass(frozen=True)
class Handoff:
    """How a handoff ended."""

    handoff_id: str
    mode: Mode
    reason: str
    target_id: str
    outcome: Outcome
    by: Literal["human", "operator", "channel", "agent", "auto", "saved", "system"]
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
    login: str | None = None
    waits_for: str | None = None
    """The takeover in which a person was asked for the same login."""
    saved: bool | None = None
    """Whether the sign-in that a person finished was saved."""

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


def has_joined(record: Json) -> bool:
    return record["outcome"] == "pending" and "waitsFor" in record


def wait_params(record: Json) -> Json:
    most = JOINED_WAIT_MS if has_joined(record) else WAIT_MS
    return {"handoffId": record["handoffId"], "maxWaitMs": most}


def blocks_params(cursor: str | None) -> Json:
    return {"cursor": cursor, "maxWaitMs": WAIT_MS}


def read(kind: type[_Answer], answer: Json) -> _Answer:
    names = (one.name for one in fields(kind))
    return kind(**{name: answer[_camel(name)] for name in names if _camel(name) in answer})


def disconnected(record: Json) -> Json:
    """The ending when a session goes with its tab or connection before the proxy can say so."""
    summary = "The tab or the browser is gone. Open the page again before you continue."
    return record | {"outcome": "disconnected", "by": "system", "summary": summary}
