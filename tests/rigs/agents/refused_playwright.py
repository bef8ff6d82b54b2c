"""A Playwright agent that runs each line of its input, and prints how it went."""

import sys

from playwright.sync_api import Error, sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(sys.argv[1])
    page = browser.new_page()
    page.set_default_timeout(60_000)
    page.goto(sys.argv[2])
    print("0: ready", flush=True)
    for number, line in enumerate(sys.stdin, 1):
        try:
            eval(line, {"page": page})
            print(f"{number}: done", flush=True)
        except Error as error:
            print(f"{number}: failed", error.message.splitlines()[0], flush=True)
