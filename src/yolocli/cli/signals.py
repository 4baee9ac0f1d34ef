"""Ctrl-C and SIGTERM as a request to finish, so that files are closed whole."""

import signal
from typing import Self

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Interruption:
    """Notes the first signal in `signal`. A second has its usual effect."""

    signal = 0

    def __enter__(self) -> Self:
        # A signal that is ignored, as under nohup, stays so.
        self.usual = {n: signal.signal(n, self.note) for n in SIGNALS if signal.getsignal(n) != signal.SIG_IGN}
        return self

    def note(self, number: int, frame: object) -> None:
        self.signal = number
        self.__exit__()

    def __exit__(self, *error: object) -> None:
        for number, handler in self.usual.items():
            signal.signal(number, handler)
