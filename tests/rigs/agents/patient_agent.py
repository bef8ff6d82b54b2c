"""Asks for an approval inside a route handler, then takes a step at each line of its input."""

import asyncio
import sys

from handback_client import aio, ensure_human, raise_hand, wait_out_pauses
from playwright.async_api import async_playwright
from playwright.sync_api import sync_playwright

API, PROXY, SITE = sys.argv[1:]


def run_sync():
    def ask(route):
        print("handler:", raise_hand(page, "r", mode="approval", action="Pay").outcome)
        route.continue_()

    with sync_playwright() as playwright:
        page = playwright.chromium.connect_over_cdp(PROXY).new_page()
        page.goto(SITE)
        page.route("**/pay", ask)
        page.click("button")
        page.wait_for_selector("input")
        input("paid\n")
        print("ensured:", ensure_human(page, "Mine").outcome)
        page.set_default_timeout(500)
        wait_out_pauses(page)
        input()
        page.click("button")
        print("clicked")


async def run_async():
    async def ask(route):
        print("handler:", (await aio.raise_hand(page, "r", mode="approval", action="Pay")).outcome)
        await route.continue_()

    async with async_playwright() as playwright:
        page = await (await playwright.chromium.connect_over_cdp(PROXY)).new_page()
        await page.goto(SITE)
        await page.route("**/pay", ask)
        await page.click("button")
        await page.wait_for_selector("input")
        await asyncio.to_thread(input, "paid\n")
        print("ensured:", (await aio.ensure_human(page, "Mine")).outcome)
        page.set_default_timeout(500)
        aio.wait_out_pauses(page)
        await asyncio.to_thread(input)
        await page.click("button")
        print("clicked")


if API == "sync":
    run_sync()
else:
    asyncio.run(run_async())
