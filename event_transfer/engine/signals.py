"""Ctrl-C and SIGTERM. Both end in an exception, which training puts off until it has saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NoReturn, Self

Handler = Callable[[int, Any], object]


def stop(number: int, _: Any = None) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def raising() -> AbstractContextManager[object]:
    """Inside, SIGTERM raises too, unless the program has a handler of its own."""
    return _handled_by(stop, lambda usual: usual == signal.SIG_DFL)


class Deferred:
    """Inside, signals wait in `received` until they are delivered. A second Ctrl-C does not."""

    def __enter__(self) -> Self:
        self.received: list[int] = []
        self._stack = ExitStack()
        self._usual = self._stack.enter_context(_handled_by(self._receive, callable))
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._stack.close()
        if self.received and kind is None:
            self.deliver(self.received[0])

    def deliver(self, number: int) -> None:
        self.received.clear()
        self._usual.get(number, stop)(number, None)

    def _receive(self, number: int, _: Any) -> None:
        # A scheduler and torchrun may each send SIGTERM.
        if number == signal.SIGINT and self.received:
            self.deliver(number)
        self.received.append(number)


@contextmanager
def _handled_by(handler: Handler, replaces: Callable[[Any], bool]) -> Iterator[dict[int, Any]]:
    """Yield the handlers that it replaces. Only the main thread has any."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    usual = {int(n): signal.signal(n, handler) for n in numbers if replaces(signal.getsignal(n))}
    try:
        yield usual
    finally:
        for number, old in usual.items():
            signal.signal(number, old)
