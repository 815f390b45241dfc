"""Ctrl-C and SIGTERM. Both end in an exception, which training puts off until it has saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn


def stop(number: int, _: Any = None) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def handled_by(handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Only the main thread can handle signals. One that is ignored, as by nohup, stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    wanted = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


@contextmanager
def deferred() -> Iterator[list[int]]:
    """The first signal joins the list, for the caller to `stop` with. A second stops at once."""
    received: list[int] = []
    with handled_by(lambda number, _: stop(number) if received else received.append(number)):
        yield received
    for number in received:
        stop(number)
