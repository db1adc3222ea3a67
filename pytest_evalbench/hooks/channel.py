"""Messages between xdist's controller and a worker, as JSON text over an execnet channel."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

CLOSED = "closed"


class Channel:
    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def send(self, kind: str, /, **content: Any) -> None:
        with suppress(OSError):  # the other side is gone, which xdist reports
            self._raw.send(json.dumps([kind, content], default=str))

    def listen(self, receive: Callable[[str, dict[str, Any]], None]) -> None:
        """`receive` is called on execnet's thread, and last with `CLOSED`."""
        end = json.dumps([CLOSED, {}])
        self._raw.setcallback(lambda text: receive(*json.loads(text)), endmarker=end)
