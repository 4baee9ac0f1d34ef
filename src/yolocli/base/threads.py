"""Working ahead of a caller, or behind one, in bounded memory."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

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
        self.calls: queue.Queue[Callable[[], object] | None] = queue.Queue(MAX_BEHIND)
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
            self.calls.task_done()

    def submit(self, call: Callable[[], object]) -> None:
        if self.error:
            raise self.error
        self.calls.put(call)

    def wait(self) -> None:
        """Return when the calls so far have been made."""
        self.calls.join()

    def close(self) -> None:
        """Wait for all calls, and end the thread."""
        self.calls.put(None)
        self.thread.join()
        if self.error:
            raise self.error
