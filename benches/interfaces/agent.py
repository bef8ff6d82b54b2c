"""Makes the Python client's calls for callers.mjs: a line of JSON in, and one out."""

import json
import sys
from dataclasses import asdict

from handback_client import blocked_actions, ensure_human, raise_hand
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    for line in sys.stdin:
        order = json.loads(line)
        answer: object = None
        if order["call"] == "connect":
            browser = playwright.chromium.connect_over_cdp(sys.argv[1])
            page = next(one for one in browser.contexts[0].pages if one.url == order["url"])
        elif order["call"] == "raise":
            answer = asdict(raise_hand(page, **order["options"]))
        elif order["call"] == "ensure":
            ensure_human(page)
        elif order["call"] == "blocks":
            answer = [asdict(one) for one in blocked_actions(page)]
        else:
            browser.close()
        print(json.dumps(answer), flush=True)
