"""A Playwright agent that knows nothing of handback. It waits for a line before each step."""

import sys

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(sys.argv[1])
    page = browser.new_page()
    page.set_default_timeout(60_000)
    page.goto(sys.argv[2])
    print("at:", page.locator("h1").text_content(), flush=True)
    sys.stdin.readline()
    page.get_by_role("button", name="Get statement").click()
    print("found:", page.locator("#balance").text_content(), flush=True)
    browser.close()
