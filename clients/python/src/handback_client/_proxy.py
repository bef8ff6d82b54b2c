import os
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable
from typing import Self

from ._errors import HandbackError
from ._link import hold_warning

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
        # Closing its input is not enough: a forked child of this process holds that open too.
        self._process.send_signal(signal.SIGINT)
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
    # The link of an automatic handoff never comes to this process.
    raises_by_itself = any(flag.startswith("--raise-on-") for flag in args)
    said: deque[str] = deque(maxlen=10)
    for line in process.stderr:
        if listening := re.search(r" listening agent=(\S+)", line):
            _pass_on_warnings(said, raises_by_itself)
            # Holding the process keeps its input open, even if the caller keeps only the url.
            follow = threading.Thread(target=_follow, args=[process, raises_by_itself], daemon=True)
            follow.start()
            return Proxy(process, f"http://{listening[1]}")
        said.append(line)
    process.communicate()
    raise HandbackError("proxy_failed", f"{binary} did not start: {''.join(said).strip()}")


def _follow(process: subprocess.Popen[str], raises_by_itself: bool) -> None:
    assert process.stderr is not None
    with process.stderr:
        _pass_on_warnings(process.stderr, raises_by_itself)


def _pass_on_warnings(log: Iterable[str], raises_by_itself: bool) -> None:
    for line in log:
        if not raises_by_itself and " no person will hear " in line:
            hold_warning(line)
        elif re.match(r"\S+ +(WARN|ERROR) ", line):
            sys.stderr.write(line)
