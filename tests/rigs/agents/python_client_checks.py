"""What the Python client does off the happy path. Takes a proxy's and a plain browser's address."""

import asyncio
import json
import sys

import pytest
from handback_client import (
    NEED_HUMAN_TOOL,
    HandbackError,
    aio,
    detect_walls,
    ensure_human,
    raise_hand,
    run_need_human,
    start_proxy,
)
from handback_client._calls import Calls
from playwright.async_api import async_playwright
from playwright.sync_api import sync_playwright

PROXY, PLAIN = sys.argv[1:]


def fail(_url):
    raise KeyError("no phone")


with sync_playwright() as playwright:
    page = playwright.chromium.connect_over_cdp(PROXY).new_page()
    assert (detect_walls(page), ensure_human(page)) == ([], None)
    page.set_default_timeout(1)
    late = raise_hand(page, "r", timeout_ms=0.3 * 1000, labels={"team_name": "a"})
    assert (late.outcome, late.ok, late.labels) == ("timeout", False, {"team_name": "a"})
    with pytest.raises(HandbackError, match='invalid_option: unknown option "timeout"'):
        raise_hand(page, "r", timeout=5)
    with pytest.raises(KeyError):
        raise_hand(page, "r", on_url=fail)
    assert "action" in run_need_human(page, {"reason": "r", "mode": "approval"})["error"]
    told = run_need_human(page, {"reason": "r", "storage_state": True}, timeout_ms=1)
    assert list(told) == ["outcome", "summary"]
    pay = '{"reason": "r", "mode": "approval", "action": "Pay"}'
    assert run_need_human(page, pay, auto_resume=True, timeout_ms=1)["outcome"] == "timeout"
    assert "JSON" in run_need_human(page, pay[:-1])["error"]
    with pytest.raises(HandbackError, match=r"no_proxy: .*start_proxy\(\)"):
        raise_hand(playwright.chromium.connect_over_cdp(PLAIN).new_page(), "r")


async def main():
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.connect_over_cdp(PROXY)).new_page()
        assert await aio.ensure_human(page) is None
        raised = asyncio.Event()
        waiting = asyncio.create_task(aio.raise_hand(page, "r", on_url=lambda _: raised.set()))
        await raised.wait()
        waiting.cancel()
        await asyncio.wait([waiting])
        assert await page.evaluate("1") == 1
        session = await page.context.new_cdp_session(page)

        async def cancel_once_sent(method, params):
            answer = await session.send(method, params)
            if method == "Handoff.raise":
                beginning.cancel()
                await asyncio.sleep(0)
            return answer

        beginning = asyncio.create_task(Calls(cancel_once_sent).begin({"reason": "r"}, fail))
        await asyncio.wait([beginning])
        assert beginning.cancelled()
        assert await session.send("Handoff.list") == {"handoffs": []}
        told = await aio.run_need_human(page, {"reason": "r"}, timeout_ms=1)
        assert told["outcome"] == "timeout"

        async def close_the_tab(_url):
            browser = await playwright.chromium.connect_over_cdp(PLAIN)
            session = await browser.new_browser_cdp_session()
            await session.send("Target.closeTarget", {"targetId": tab})

        tab = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        assert (await aio.raise_hand(page, "r", on_url=close_the_tab)).outcome == "disconnected"


asyncio.run(main())
with pytest.raises(HandbackError, match=r"proxy_failed: .*Install handback"):
    start_proxy(binary="/no/such/handback")
with pytest.raises(HandbackError, match="--no-such-flag"):
    start_proxy("--no-such-flag")
print(json.dumps(NEED_HUMAN_TOOL))
