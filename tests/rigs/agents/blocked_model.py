"""A browser-use agent whose scripted model presses Pay, and reports what it is then told."""

import asyncio
import re
import sys

from browser_use import Agent, Browser
from handback_client.browser_use import HumanHelp
from scripted_helped_model import ScriptedModel

CDP, PAGE = sys.argv[1:]


class PayingModel(ScriptedModel):
    def decide(self, prompt):
        if told := re.search(r"The rule .*Do not try again", prompt):
            return {"done": {"text": told[0], "success": False}}
        button = re.search(r"\[(\d+)\]<button", prompt)
        return {"click": {"index": int(button[1])}} if button else {"navigate": {"url": PAGE}}


human = HumanHelp()
agent = Agent(task="Pay", llm=PayingModel(""), browser=Browser(cdp_url=CDP), tools=human.tools)
print(asyncio.run(agent.run(max_steps=6, on_step_end=human.on_step_end)).final_result())
