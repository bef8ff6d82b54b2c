"""Opens a page as a login with each of the Python client's two APIs, and prints what came of it."""

import asyncio
import sys

from handback_client import aio, ensure_human
from playwright.async_api import async_playwright
from playwright.sync_api import sync_playwright

api, proxy, url, login = sys.argv[1:]


async def main():
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.connect_over_cdp(proxy)).new_page()
        await page.goto(url)
        handoff = await aio.ensure_human(page, login=login, on_url=print)
        print(handoff.by, await page.title())


if api == "async":
    asyncio.run(main())
else:
    with sync_playwright() as playwright:
        page = playwright.chromium.connect_over_cdp(proxy).new_page()
        page.goto(url)
        handoff = ensure_human(page, login=login, on_url=print)
        print(handoff.by, page.title())
