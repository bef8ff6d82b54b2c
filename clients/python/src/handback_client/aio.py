"""The package's functions for Playwright's async API. Cancelling one withdraws its handoff."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Unpack

from ._calls import Calls, OnUrl
from ._errors import HandbackError, explain
from ._link import print_url
from ._tool import tool_error, tool_params, tool_result
from ._types import Handoff, Json, Options, Wall, raise_params, read

if TYPE_CHECKING:
    from playwright.async_api import Page

__all__ = ["detect_walls", "ensure_human", "raise_hand", "run_need_human"]


@asynccontextmanager
async def _session(page: Page) -> AsyncIterator[Calls]:
    try:
        session = await page.context.new_cdp_session(page)
    except Exception as cause:
        raise explain(cause) from cause
    try:
        yield Calls(session.send)
    finally:
        with suppress(Exception):
            await session.detach()


async def _hand_over(page: Page, params: Json, on_url: OnUrl) -> Handoff:
    async with _session(page) as calls:
        record = await calls.begin(params, on_url)
        try:
            return await calls.ending(record)
        except asyncio.CancelledError:
            await calls.cancel(record)
            raise


async def raise_hand(
    page: Page, reason: str, *, on_url: OnUrl = print_url, **options: Unpack[Options]
) -> Handoff:
    """See `handback_client.raise_hand`. `on_url` may be async."""
    return await _hand_over(page, raise_params(reason, options), on_url)


async def detect_walls(page: Page) -> list[Wall]:
    """See `handback_client.detect_walls`."""
    async with _session(page) as calls:
        return [read(Wall, wall) for wall in (await calls.send("Handoff.detect", {}))["walls"]]


async def ensure_human(
    page: Page, reason: str | None = None, *, on_url: OnUrl = print_url, **options: Unpack[Options]
) -> Handoff | None:
    """See `handback_client.ensure_human`."""
    if walls := await detect_walls(page):
        return await raise_hand(page, reason or walls[0].reason, on_url=on_url, **options)
    return None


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
