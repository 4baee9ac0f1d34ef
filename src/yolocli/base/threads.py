"""Working ahead of a caller, or behind one, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

MAX_BEHIND = 8  # calls that a `BackgroundWorker` may have left to make


def worked_ahead[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Iterator[Future[Outcome]]:
    """`work` for each item, in order, with the next `threads` of them under way."""
    with ThreadPoolExecutor(threads, "yolo-ahead") as pool:
        begun: deque[Future[Outcome]] = deque()
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > threads:
                yield begun.popleft()
        yield from begun


class BackgroundWorker:
    """Makes calls in order, in a thread of its own. After one fails it makes no more, and the caller gets the error."""

    def __init__(self, name: str) -> None:
        # A bounded `Queue` would do, but it is written in Python, and an encoder gets thousands of calls a second.
        self.calls: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self.made: SimpleQueue[None] = SimpleQueue()  # an item for each call
        self.unconfirmed = 0  # calls whose item has not been taken
        self.error: Exception | None = None
        self.thread = threading.Thread(target=self.work, name=name, daemon=True)
        self.thread.start()

    def work(self) -> None:
        while call := self.calls.get():
            try:
                if not self.error:
                    call()
            except Exception as error:
                self.error = error
            self.made.put(None)

    def submit(self, call: Callable[[], object]) -> None:
        """For one thread at a time, as `wait` is."""
        self.wait(MAX_BEHIND)
        self.calls.put(call)
        self.unconfirmed += 1

    def wait(self, left: int = 0) -> None:
        """Return when the calls so far have been made, but for the last `left`."""
        while self.unconfirmed > left:
            self.unconfirmed -= 1
            self.made.get()
        if self.error:
            raise self.error

    def close(self) -> None:
        """Wait for all calls, and end the thread."""
        self.calls.put(None)
        self.thread.join()
        if self.error:
            raise self.error
