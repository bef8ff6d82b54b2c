"""Human help for a browser-use agent: a tool for its model, and a hook for when it is stuck."""

import asyncio
from typing import Any, Unpack

from browser_use import ActionResult, Agent, BrowserSession, Tools
from pydantic import BaseModel, Field

from ._calls import Calls, OnUrl
from ._errors import HandbackError
from ._link import print_url
from ._tool import NEED_HUMAN_TOOL, tool_params
from ._types import Handoff, Json, Mode, Options

__all__ = ["HumanHelp"]

# browser-use ends an action, and a step, after 180 seconds. Hooks have no limit.
_TOOL_SECONDS = 90
_ABOUT = {
    name: about["description"]
    for name, about in NEED_HUMAN_TOOL["input_schema"]["properties"].items()
}
_STILL_WAITING = "The person has not finished. Call request_human_help again to keep waiting."


class RequestHumanHelp(BaseModel):
    reason: str = Field(description=_ABOUT["reason"])
    mode: Mode = Field("takeover", description=_ABOUT["mode"])
    action: str | None = Field(None, description=_ABOUT["action"])


class HumanHelp:
    """Serves one agent. Give it `tools`, and run it with `on_step_end`.

    The hook waits for a person who takes longer than a step may last. It also asks for one after
    `after_failures` failed steps in a row, at most `most_rescues` times. While a rule holds one of
    the agent's requests it waits too, and it tells the model of each that a rule refuses.
    """

    def __init__(
        self,
        tools: Tools[Any] | None = None,
        *,
        on_url: OnUrl = print_url,
        after_failures: int = 3,
        most_rescues: int = 3,
        **options: Unpack[Options],
    ) -> None:
        self.tools: Tools[Any] = tools or Tools()
        """The given tools or the default ones, with `request_human_help` added."""
        self._on_url = on_url
        self._options = options
        self._after_failures = after_failures
        self._rescues_left = most_rescues
        self._pending: Json | None = None

        async def request_human_help(
            params: RequestHumanHelp, browser_session: BrowserSession
        ) -> ActionResult:
            try:
                async with asyncio.timeout(_TOOL_SECONDS):
                    return _told(await self._ask(browser_session, params.model_dump()))
            except TimeoutError:
                return ActionResult(long_term_memory=_STILL_WAITING)
            except HandbackError as error:
                return ActionResult(error=str(error))

        self.tools.registry.action(
            NEED_HUMAN_TOOL["description"], RequestHumanHelp, terminates_sequence=True
        )(request_human_help)

    async def on_step_end(self, agent: Agent[Any, Any]) -> None:
        state, browser = agent.state, agent.browser_session
        assert browser is not None
        if self._pending is not None:
            # Whatever the step made of the wait, such as a timeout, is not a failure.
            state.last_result = [_told(await self._ending(browser, self._pending))]
            state.consecutive_failures = 0
        elif told := await self._news_of_rules(agent, browser):
            state.last_result = [*(state.last_result or []), told]
        elif state.consecutive_failures == self._after_failures and self._rescues_left > 0:
            self._rescues_left -= 1
            reason = f"The agent is stuck after {self._after_failures} failed steps. Help it along."
            try:
                handoff = await self._ask(browser, {"reason": reason})
            except HandbackError as error:
                # The agent's own failures remain the ones to report.
                agent.logger.warning(f"Could not ask for a person: {error}")
                return
            state.last_result = [*(state.last_result or []), _told(handoff)]
            if handoff.ok:
                state.consecutive_failures = 0

    async def _news_of_rules(
        self, agent: Agent[Any, Any], browser: BrowserSession
    ) -> ActionResult | None:
        try:
            blocked = await Calls(browser.cdp_client.send_raw).blocked(self)
        except HandbackError as error:
            if error.code != "agent_stopped":
                return None
            agent.stop()
            return ActionResult(error=str(error))
        text = " ".join(one.summary for one in blocked)
        return ActionResult(extracted_content=text, long_term_memory=text) if blocked else None

    async def _ask(self, browser: BrowserSession, arguments: Json) -> Handoff:
        action = (arguments.get("action") or "").strip() or None
        if self._pending is not None and self._pending.get("action") != action:
            # An answer is only for what was asked.
            await self._ending(browser, self._pending)
        if self._pending is None:
            options: Json = {**self._options, "target_id": browser.agent_focus_target_id}
            params = tool_params(arguments, options)
            self._pending = await Calls(browser.cdp_client.send_raw).begin(params, self._on_url)
        return await self._ending(browser, self._pending)

    async def _ending(self, browser: BrowserSession, record: Json) -> Handoff:
        handoff = await Calls(browser.cdp_client.send_raw).ending(record, self._on_url)
        self._pending = None
        return handoff


def _told(handoff: Handoff) -> ActionResult:
    asked = handoff.action or handoff.reason
    text = f"Asked a person ({asked}): {handoff.outcome}. {handoff.summary}"
    if handoff.note:
        text += f" Their note: {handoff.note}"
    return ActionResult(extracted_content=text, long_term_memory=text)
