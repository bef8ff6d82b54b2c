"""For Playwright's sync API. `aio` is its twin."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Unpack

from ._calls import CURSOR, SESSION
from ._errors import HandbackError, explain
from ._link import pass_on, print_url
from ._pauses import HELD_COMMAND, is_taken, rest_after
from ._tool import tool_error, tool_params, tool_result
from ._types import (
    MOST_TRIES,
    Blocked,
    Handoff,
    Json,
    Options,
    Wall,
    blocks_params,
    disconnected,
    has_joined,
    raise_params,
    read,
    wait_params,
)

if TYPE_CHECKING:
    from playwright.sync_api import CDPSession, Page

OnUrl = Callable[[str], object]


def _send(page: Page, method: str, params: Json) -> Json:
    try:
        session: CDPSession = getattr(page, SESSION, None) or page.context.new_cdp_session(page)
        setattr(page, SESSION, session)
        return session.send(method, params)
    except Exception as cause:
        raise explain(cause) from cause


def _wait_once(page: Page, record: Json) -> Json:
    try:
        return _send(page, "Handoff.wait", wait_params(record))
    except HandbackError:
        return disconnected(record)


def _hand_over(page: Page, params: Json, on_url: OnUrl) -> Handoff:
    record = _send(page, "Handoff.raise", params)
    while has_joined(record):
        record = _wait_once(page, record)
    try:
        pass_on(record, on_url)
    except Exception:
        with suppress(HandbackError):
            _send(page, "Handoff.cancel", {"handoffId": record["handoffId"]})
        raise
    while record["outcome"] == "pending":
        record = _wait_once(page, record)
    return read(Handoff, record)


def raise_hand(
    page: Page, reason: str, *, on_url: OnUrl = print_url, **options: Unpack[Options]
) -> Handoff:
    """Pauses the page's browser context, asks for a person, and returns how that ended.

    `on_url` gets a takeover's link. By default it is printed if the standard error is a terminal.
    Raises `HandbackError` only if nobody could be asked.
    """
    return _hand_over(page, raise_params(reason, options), on_url)


def detect_walls(page: Page) -> list[Wall]:
    """The captchas, bot checks and sign-in steps that the page shows, those in view first."""
    return [read(Wall, wall) for wall in _send(page, "Handoff.detect", {})["walls"]]


def blocked_actions(page: Page) -> list[Blocked]:
    """What rules have refused on this page since the last call.

    While one of its requests is with a person, it waits for the answer. Call it after each step,
    and give the model each `summary`.
    """
    params = blocks_params(getattr(page, CURSOR, None))
    while (report := _send(page, "Handoff.blocks", params))["waiting"]:
        pass
    setattr(page, CURSOR, report["cursor"])
    return [read(Blocked, one) for one in report["blocked"]]


def ensure_human(
    page: Page, reason: str | None = None, *, on_url: OnUrl = print_url, **options: Unpack[Options]
) -> Handoff | None:
    """Asks for a person if the page shows a wall. Returns `None` if it shows none.

    While someone else's handoff has the browser context, it waits, and then looks again. So it
    does after a saved sign-in, which the site may reject.
    """
    handoff, tries = None, 0
    while True:
        try:
            walls = detect_walls(page)
            if not walls:
                return handoff
            handoff = raise_hand(page, reason or walls[0].reason, on_url=on_url, **options)
            tries += 1
            if handoff.by != "saved" or tries == MOST_TRIES:
                return handoff
            continue
        except HandbackError as error:
            if not is_taken(error):
                raise
        looked_at = time.monotonic()
        with suppress(HandbackError):
            _send(page, HELD_COMMAND, {})
        time.sleep(rest_after(looked_at))


def run_need_human(
    page: Page,
    arguments: Mapping[str, object] | str,
    *,
    on_url: OnUrl = print_url,
    **options: Unpack[Options],
) -> dict[str, str]:
    """Runs `NEED_HUMAN_TOOL` on a model's arguments, and returns what the model should read."""
    try:
        return tool_result(_hand_over(page, tool_params(arguments, options), on_url))
    except HandbackError as error:
        return tool_error(error)
