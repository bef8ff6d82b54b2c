"""An unmodified browser-use agent. Its model is a script that acts on what its prompt shows."""

import asyncio
import json
import re
import sys

from browser_use import Agent, Browser
from browser_use.llm.views import ChatInvokeCompletion


class ScriptedModel:
    model = name = model_name = provider = "scripted"
    _verified_api_keys = True

    def __init__(self, url):
        self.url = url
        self.opened = self.clicked = False

    async def decide(self, prompt):
        page = prompt.rpartition("<browser_state>")[2]
        if not self.opened:
            self.opened = True
            return {"navigate": {"url": self.url, "new_tab": False}}
        if "Enter your code" in page:
            # The model is still thinking when the test raises its handoff.
            print("at: Enter your code", flush=True)
            await asyncio.to_thread(sys.stdin.readline)
            return {"wait": {"seconds": 1}}
        button = re.search(r"\[(\d+)\]<button", page)
        if button and not self.clicked:
            self.clicked = True
            return {"click": {"index": int(button[1])}}
        balance = re.search(r"Balance \d+", page)
        return {"done": {"text": balance[0] if balance else page, "success": bool(balance)}}

    async def ainvoke(self, messages, output_format=None, **_):
        prompt = messages[-1].text
        print("prompt:", json.dumps(prompt), flush=True)
        thought = {"evaluation_previous_goal": "", "memory": "", "next_goal": ""}
        answer = output_format.model_validate({**thought, "action": [await self.decide(prompt)]})
        return ChatInvokeCompletion(completion=answer, usage=None)


async def main(cdp_url, url):
    agent = Agent(
        task="Get a statement and report the balance.",
        llm=ScriptedModel(url),
        browser=Browser(cdp_url=cdp_url),
        use_judge=False,
        use_vision=False,
    )
    history = await agent.run(max_steps=6)
    print("errors:", json.dumps([error for error in history.errors() if error]), flush=True)
    print("found:", history.final_result(), flush=True)


asyncio.run(main(*sys.argv[1:]))
