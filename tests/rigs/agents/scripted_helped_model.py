"""A scripted model for a browser-use agent that has HumanHelp. It acts on what its prompt shows."""

import os
import re

from browser_use.llm.views import ChatInvokeCompletion


class ScriptedModel:
    """With STUCK=1 it never asks, and keeps failing at the wall."""

    model = name = model_name = provider = "scripted"
    _verified_api_keys = True

    def __init__(self, model):
        pass

    def decide(self, prompt):
        page = prompt.rpartition("<browser_state>")[2]
        if "Enter your code" in page and os.environ.get("STUCK"):
            print("failing", flush=True)
            return {"upload_file": {"index": 999, "path": "/no/such/file"}}
        if "Enter your code" in page:
            return {"request_human_help": {"reason": "The bank wants a code"}}
        balance = re.search(r"Balance \d+", page)
        note = re.search(r"Their note: \w+", prompt)
        text = f"{balance and balance[0]}. {note and note[0]}"
        return {"done": {"text": text, "success": bool(balance)}}

    async def ainvoke(self, messages, output_format=None, **_):
        if "verdict" in output_format.model_fields:
            answer = {"verdict": True}
        else:
            thought = {"evaluation_previous_goal": "", "memory": "", "next_goal": ""}
            answer = {**thought, "action": [self.decide(messages[-1].text)]}
        return ChatInvokeCompletion(completion=output_format.model_validate(answer), usage=None)
