"""How the Python half of a collective call fails on all ranks together."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from farfold import _core
from farfold._errors import Error, ErrorCode
from farfold._ranks import Ranks


@contextlib.contextmanager
def deferring_ctrl_c() -> Iterator[None]:
    """Lets Ctrl-C raise only where long work polls for it, so that all ranks hear of it.

    Anywhere else this rank would leave the others waiting, so there it waits for the call's end.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    due = False

    def defer(number: int, frame: FrameType | None) -> None:
        nonlocal due
        due = not _core.is_polling()
        if not due:
            handler(number, frame)

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if due:
            signal.raise_signal(signal.SIGINT)


class Collectives:
    """Those of one plan."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks, self._begun = ranks, False

    def mark(self, collective: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps a call of the extension, in which the ranks fail together by themselves."""

        def begin(*arguments: Any) -> Any:
            self._begun = True
            return collective(*arguments)

        return begin

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """A failure before the marked call is told to the ranks that have begun it."""
        self._begun = False
        try:
            yield
        except Exception as error:
            if self._begun:
                raise
            code = ErrorCode.invalid_argument
            if isinstance(error, Error):
                code = error.code
            elif isinstance(error, MemoryError):
                code = ErrorCode.out_of_memory
            message = str(error).encode(errors="replace")[:1000].decode(errors="ignore")
            _core.refuse_together(self.ranks, code, message)
            raise
