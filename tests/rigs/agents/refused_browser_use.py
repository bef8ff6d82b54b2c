"""Runs browser-use's own actions, one for each line of its input, and prints how each went.

A line is an action and an element's id. `look` reads the page, as each step of an agent does.
"""

import asyncio
import sys

from browser_use import Browser, Tools

PARAMETERS = {"click": {}, "input": {"text": "ab"}, "select_dropdown": {"text": "L"}}


async def main(cdp_url, url):
    browser, tools = Browser(cdp_url=cdp_url), Tools()
    await browser.start()
    await tools.navigate(url=url, new_tab=False, browser_session=browser)
    print("0: ready", flush=True)
    number = 0
    while line := await asyncio.to_thread(sys.stdin.readline):
        number += 1
        action, _, name = line.strip().partition(" ")
        error = None
        if action == "look":
            await browser.get_browser_state_summary(include_screenshot=False)
        else:
            index = await browser.get_index_by_id(name)
            act = getattr(tools, action)
            error = (await act(index=index, browser_session=browser, **PARAMETERS[action])).error
        print(f"{number}: failed {error!r}" if error else f"{number}: done", flush=True)


asyncio.run(main(*sys.argv[1:]))
