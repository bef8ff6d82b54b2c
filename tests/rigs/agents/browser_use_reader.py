"""Prints the open tab as browser-use describes it to a model."""

import asyncio
import sys

from browser_use import Browser


async def main(cdp_url):
    browser = Browser(cdp_url=cdp_url, keep_alive=True)
    await browser.start()
    state = await browser.get_browser_state_summary(include_screenshot=False)
    print(state.dom_state.llm_representation(), flush=True)
    await browser.stop()


asyncio.run(main(sys.argv[1]))
