"""Every thread, queue and shutdown rule between a source and whoever takes the results.

    capture thread ──► inference threads ──► the caller's thread
    decode             scale, network, NMS    draw, encode, show

Frames leave in the order they came. An error in any stage reaches the caller after the frames before it, and
when the caller stops, for any reason, every stage does.
"""

import queue
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from yolocli.video.frame import Frame
from yolocli.video.source import Source

T = TypeVar("T")

POLL_SECONDS = 0.03
SPARE_FRAMES = 2  # beyond one a lane, so that no lane waits for the decoder


def run_pipeline(
    source: Source, infer: Callable[[Frame], T], lanes: int, proceed: Callable[[], bool] = lambda: True
) -> Generator[T, None, None]:
    """Yield `infer(frame)` for each frame. `proceed` is asked before each, and often while none comes."""
    # A frame is read only when there is room for it. Live, that is one, so none grows old in a queue.
    room = threading.Semaphore(1 if source.live else lanes + SPARE_FRAMES)
    results: queue.SimpleQueue[Future[T] | BaseException | None] = queue.SimpleQueue()
    stopping = threading.Event()
    inference = ThreadPoolExecutor(lanes, "yolo-inference")

    def capture() -> None:
        try:
            room.acquire()
            for frame in source:
                results.put(inference.submit(infer, frame))
                room.acquire()
                if stopping.is_set():
                    break
            results.put(None)
        except BaseException as error:
            results.put(error)

    # A daemon, because a read from a stalled pipe or disk cannot be broken off.
    thread = threading.Thread(target=capture, name="yolo-capture", daemon=True)
    thread.start()
    try:
        while proceed():
            try:
                item = results.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            result = item.result()
            room.release()
            yield result
    finally:
        stopping.set()
        source.interrupt()
        room.release()
        thread.join(2)
        inference.shutdown(cancel_futures=True)
