"""Telling people and programs what happened. Each receiver has its own thread, so a slow one holds up nothing."""

import json
import logging
import math
import queue
import shlex
import shutil
import subprocess
import threading
from collections.abc import Callable, Hashable, Sequence
from time import monotonic
from typing import Any, NamedTuple

from yolocli.base.addresses import mask
from yolocli.base.errors import YoloError, missing_extra

RETRY_WAITS = (2.0, 10.0, 60.0)  # seconds
TIMEOUT = 30.0  # seconds for a command
MAX_WAITING = 20  # notices for one receiver
CLOSE_SECONDS = 3.0  # that the last notices get when the run ends

log = logging.getLogger("yolocli")


class Notice(NamedTuple):
    text: str
    facts: dict[str, Any]
    picture: bytes | None = None  # JPEG


class Receiver(NamedTuple):
    label: str  # safe to show
    send: Callable[[Notice], str | None]  # gives why it failed, if it did


def service(url: str, number: int) -> Receiver:
    """Any part of such a URL can be its secret, so only the scheme is ever shown."""
    try:
        import apprise
        from apprise.attachment.memory import AttachMemory
    except ImportError:
        raise missing_extra("--notify", "apprise", "notify") from None
    logging.getLogger("apprise").disabled = True  # its messages quote addresses
    scheme = url.partition("://")[0]
    label = f"{scheme}://***" if scheme.isalnum() and scheme != url else "***"
    client = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not client.add(url):
        remedy = "Write a whole URL from its list, whose scheme is a service such as ntfy."
        if scheme in ("http", "https"):
            remedy = "For a webhook, begin it with json in place of http, or jsons in place of https."
        raise YoloError(f"Apprise does not know notice address {number} ({label}). {remedy}")

    def send(notice: Notice) -> str | None:
        picture = notice.picture and AttachMemory(notice.picture, "event.jpg", "image/jpeg")
        sent = client.notify(notice.text, title=f"yolo: {notice.facts['source']}", body_format="text", attach=picture)
        return None if sent else "it did not answer, or refused"

    return Receiver(f"address {number} ({label})", send)


def command(line: str) -> Receiver:
    """It is split as a shell would, and then run without one."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise YoloError(f"--on-event is not a command ({error}). Check its quotes.") from None
    if not words or not shutil.which(words[0]):
        raise YoloError(f"--on-event names no program that can be run ('{''.join(words[:1])}'). Give its path.")

    def send(notice: Notice) -> str | None:
        try:
            facts = (json.dumps(notice.facts) + "\n").encode()
            code = subprocess.run(words, input=facts, stdout=subprocess.DEVNULL, timeout=TIMEOUT).returncode
        except subprocess.TimeoutExpired:
            return f"it took over {TIMEOUT:g} s"
        except OSError as error:
            return error.strerror
        return f"its exit code was {code}" if code else None

    return Receiver(mask(words[0]), send)


class Courier:
    """Takes notices to one receiver. New ones go before those that are tried again."""

    def __init__(self, receiver: Receiver) -> None:
        self.receiver = receiver
        self.waiting: queue.SimpleQueue[Notice | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self.work, name="yolo-notices", daemon=True)
        self.thread.start()

    def post(self, notice: Notice) -> None:
        if self.waiting.qsize() < MAX_WAITING:
            self.waiting.put(notice)
        else:
            log.warning("A notice is dropped, since %s is %d behind.", self.receiver.label, MAX_WAITING)

    def work(self) -> None:
        retries: list[tuple[float, int, Notice]] = []  # when each is due, and how often it has failed
        while True:
            try:
                notice, failures = self.waiting.get(timeout=max(retries[0][0] - monotonic(), 0) if retries else None), 0
            except queue.Empty:
                _, failures, notice = retries.pop(0)
            if notice is None:
                if retries:
                    log.warning("%d notices to %s are given up, since the run ends.", len(retries), self.receiver.label)
                return
            if problem := self.receiver.send(notice):
                again = failures < len(RETRY_WAITS) and len(retries) < MAX_WAITING
                outlook = f"It is tried again in {RETRY_WAITS[failures]:g} s" if again else "It is given up"
                log.warning("A notice to %s failed: %s. %s.", self.receiver.label, problem, outlook)
                if again:
                    retries.append((monotonic() + RETRY_WAITS[failures], failures + 1, notice))
                    retries.sort(key=lambda retry: retry[0])


class Notifier:
    def __init__(self, receivers: Sequence[Receiver], interval: float) -> None:
        self.couriers, self.interval = list(map(Courier, receivers)), interval
        self.latest: dict[Hashable, float] = {}

    def tell(self, notice: Notice, topic: Hashable | None = None) -> None:
        """Unless another on this topic went out less than `interval` ago."""
        if topic is None or monotonic() - self.latest.get(topic, -math.inf) >= self.interval:
            self.latest[topic] = monotonic()
            for courier in self.couriers:
                courier.post(notice)

    def close(self) -> None:
        deadline = monotonic() + CLOSE_SECONDS
        for courier in self.couriers:
            courier.waiting.put(None)
        for courier in self.couriers:
            courier.thread.join(max(deadline - monotonic(), 0))
