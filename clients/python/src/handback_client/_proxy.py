import os
import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable
from typing import Self

from ._errors import HandbackError

_FREE_PORTS = dict.fromkeys(
    ["HANDBACK_LISTEN", "HANDBACK_HUMAN_LISTEN", "HANDBACK_ADMIN_LISTEN"], "127.0.0.1:0"
)


class Proxy:
    """A running `handback proxy`. It stops with its `with` block, or with this process."""

    def __init__(self, process: subprocess.Popen[str], url: str) -> None:
        self._process = process
        self.url = url
        """For Playwright's `connect_over_cdp` and browser-use's `cdp_url`."""

    def stop(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def start_proxy(*args: str, binary: str | os.PathLike[str] | None = None) -> Proxy:
    """Starts `handback proxy` with these flags and a browser of its own, on free ports.

    The program is `binary`, or `HANDBACK_BIN`, or `handback` on the PATH.
    """
    binary = binary or os.environ.get("HANDBACK_BIN", "handback")
    try:
        # The address is read from the log, so the level is not the caller's to choose.
        process = subprocess.Popen(
            [binary, "proxy", "--exit-with-stdin", "--log-level=info", *args],
            env=_FREE_PORTS | os.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as cause:
        message = f"{binary} did not start: {cause}. Install handback, or name it with binary=."
        raise HandbackError("proxy_failed", message) from cause
    assert process.stderr is not None
    said: deque[str] = deque(maxlen=10)
    for line in process.stderr:
        if listening := re.search(r" listening agent=(\S+)", line):
            _pass_on_warnings(said)
            # Holding the process keeps its input open, even if the caller keeps only the url.
            follow = threading.Thread(target=_follow, args=[process], daemon=True)
            follow.start()
            return Proxy(process, f"http://{listening[1]}")
        said.append(line)
    process.communicate()
    raise HandbackError("proxy_failed", f"{binary} did not start: {''.join(said).strip()}")


def _follow(process: subprocess.Popen[str]) -> None:
    assert process.stderr is not None
    with process.stderr:
        _pass_on_warnings(process.stderr)


def _pass_on_warnings(log: Iterable[str]) -> None:
    for line in log:
        if re.match(r"\S+ +(WARN|ERROR) ", line):
            sys.stderr.write(line)
