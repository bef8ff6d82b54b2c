"""The steps of a handoff over any async CDP session."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ._errors import HandbackError, explain
from ._link import pass_on
from ._types import (
    Blocked,
    Handoff,
    Json,
    blocks_params,
    disconnected,
    has_joined,
    read,
    wait_params,
)

OnUrl = Callable[[str], object]
"""It may be async."""

SESSION = "_handback_session"
"""The attribute in which a page keeps its CDP session. Playwright's `detach` waits for the page's
script thread, which answers nothing while a route handler holds a navigation."""
CURSOR = "_handback_cursor"
"""The attribute that says up to where its owner has been told of what rules refused."""


async def _tell(record: Json, on_url: OnUrl) -> None:
    if not has_joined(record) and inspect.isawaitable(told := pass_on(record, on_url)):
        await told


class Calls:
    def __init__(self, send: Callable[[str, Json], Awaitable[Any]]) -> None:
        self._send = send

    async def send(self, method: str, params: Json) -> Json:
        try:
            answer: Json = await self._send(method, params)
        except Exception as cause:
            raise explain(cause) from cause
        return answer

    async def begin(self, params: Json, on_url: OnUrl) -> Json:
        raising = asyncio.ensure_future(self.send("Handoff.raise", params))
        try:
            # A raise that was sent goes through, and only its answer names what to withdraw.
            record = await asyncio.shield(raising)
            await _tell(record, on_url)
        except BaseException:
            with suppress(HandbackError):
                await self.cancel(await raising)
            raise
        return record

    async def ending(self, record: Json, on_url: OnUrl) -> Handoff:
        while has_joined(record):
            record = await self._wait_once(record)
            await _tell(record, on_url)
        while record["outcome"] == "pending":
            record = await self._wait_once(record)
        return read(Handoff, record)

    async def _wait_once(self, record: Json) -> Json:
        try:
            return await self.send("Handoff.wait", wait_params(record))
        except HandbackError as error:
            # browser-use gives up on a command sooner if it is told to.
            return record if isinstance(error.__cause__, TimeoutError) else disconnected(record)

    async def blocked(self, reader: object) -> list[Blocked]:
        params = blocks_params(getattr(reader, CURSOR, None))
        while (report := await self.send("Handoff.blocks", params))["waiting"]:
            pass
        setattr(reader, CURSOR, report["cursor"])
        return [read(Blocked, one) for one in report["blocked"]]

    async def cancel(self, record: Json) -> None:
        with suppress(HandbackError):
            await self.send("Handoff.cancel", {"handoffId": record["handoffId"]})
