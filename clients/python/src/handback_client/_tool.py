"""The need_human tool, for any model SDK that takes a JSON Schema."""

import json
from collections.abc import Mapping
from importlib.resources import files

from ._errors import HandbackError
from ._types import Handoff, Json, raise_params

NEED_HUMAN_TOOL: Json = json.loads(files(__package__).joinpath("tool.json").read_text("utf-8"))
"""Its `name`, `description` and `input_schema`."""


_TAKEOVER_ONLY = ("auto_resume", "mobile", "storage_state", "login", "sign_in_again")


def tool_params(arguments: Mapping[str, object] | str, options: Mapping[str, object]) -> Json:
    """Takes no other option from a model, so that it cannot ask for cookies."""
    try:
        given = dict(json.loads(arguments) if isinstance(arguments, str) else arguments)
    except (TypeError, ValueError) as cause:
        raise HandbackError("invalid_option", "the arguments are not a JSON object") from cause
    chosen = {name: given.get(name) for name in ("mode", "action")}
    chosen["login"] = options.get("login") or given.get("login") or None
    # The caller chose its options before the model chose the mode.
    if str(chosen["mode"]).strip().lower() == "approval":
        chosen |= dict.fromkeys(_TAKEOVER_ONLY)
    return raise_params(given.get("reason"), {**options, **chosen})


def tool_result(handoff: Handoff) -> dict[str, str]:
    result: dict[str, str] = {"outcome": handoff.outcome, "summary": handoff.summary}
    return result if handoff.note is None else result | {"note": handoff.note}


def tool_error(error: HandbackError) -> dict[str, str]:
    """A mistake of the model's is for the model to read. Any other is raised again."""
    if error.code not in ("invalid_option", "invalid_mode", "empty_action", "too_large"):
        raise error
    return {"error": error.message}
