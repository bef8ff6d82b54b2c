"""The package's functions for Playwright's async API. Cancelling one withdraws its handoff."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Unpack

from ._calls import SESSION, Calls, OnUrl
from ._errors import HandbackError
from ._link import print_url
from ._pauses import HELD_COMMAND, is_taken, rest_after, wait_out_pauses
from ._tool import tool_error, tool_params, tool_result
from ._types import MOST_TRIES, Blocked, Handoff, Json, Options, Wall, raise_params, read

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Page

__all__ = [
    "blocked_actions",
    "detect_walls",
    "ensure_human",
    "raise_hand",
    "run_need_human",
    "wait_out_pauses",
]


def _calls(page: Page) -> Calls:
    async def send(method: str, params: Json) -> Json:
        session: CDPSession | None = getattr(page, SESSION, None)
        if session is None:
            session = await page.context.new_cdp_session(page)
            setattr(page, SESSION, session)
        return await session.send(method, params)

    return Calls(send)


async def _hand_over(page: Page, params: Json, on_url: OnUrl) -> Handoff:
    calls = _calls(page)
    record = await calls.begin(params, on_url)
    try:
        return await calls.ending(record, on_url)
    except BaseException:
        await calls.cancel(record)
        raise


async def raise_hand(
    page: Page, reason: str, *, on_url: OnUrl = print_url, **options: Unpack[Options]
) -> Handoff:
    """See `handback_client.raise_hand`. `on_url` may be async."""
    return await _hand_over(page, raise_params(reason, options), on_url)


async def detect_walls(page: Page) -> list[Wall]:
    """See `handback_client.detect_walls`."""
    return [read(Wall, wall) for wall in (await _calls(page).send("Handoff.detect", {}))["walls"]]


async def blocked_actions(page: Page) -> list[Blocked]:
    """See `handback_client.blocked_actions`."""
    return await _calls(page).blocked(page)


async def ensure_human(
    page: Page, reason: str | None = None, *, on_url: OnUrl = print_url, **options: Unpack[Options]
) -> Handoff | None:
    """See `handback_client.ensure_human`."""
    handoff, tries = None, 0
    while True:
        try:
            walls = await detect_walls(page)
            if not walls:
                return handoff
            handoff = await raise_hand(page, reason or walls[0].reason, on_url=on_url, **options)
            tries += 1
            if handoff.by != "saved" or tries == MOST_TRIES:
                return handoff
            continue
        except HandbackError as error:
            if not is_taken(error):
                raise
        looked_at = time.monotonic()
        with suppress(HandbackError):
            await _calls(page).send(HELD_COMMAND, {})
        await asyncio.sleep(rest_after(looked_at))


async def run_need_human(
    page: Page,
    arguments: Mapping[str, object] | str,
    *,
    on_url: OnUrl = print_url,
    **options: Unpack[Options],
) -> dict[str, str]:
    """See `handback_client.run_need_human`."""
    try:
        return tool_result(await _hand_over(page, tool_params(arguments, options), on_url))
    except HandbackError as error:
        return tool_error(error)
