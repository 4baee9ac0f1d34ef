"""A folder of events: `events.jsonl`, a picture and a clip of each, and `index.html`. Runs may share one.

Its hidden journal has a line for each source that was searched: the source, the settings, whether it was read to its
end, and its events' pictures. That is how a source's events are found again, to be skipped or replaced.
"""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from yolocli.analysis.events import Event
from yolocli.base.clock import clock_time
from yolocli.base.errors import YoloError, writing
from yolocli.base.files import claim, write_atomically
from yolocli.base.json_lines import append_line, read_lines
from yolocli.media.mp4 import keep_what_plays
from yolocli.media.pictures import write_picture
from yolocli.media.sources.identity import Identity
from yolocli.outputs.event_page import page
from yolocli.outputs.journal import Work
from yolocli.outputs.output_file import Lock

EVENTS, PAGE, JOURNAL, LOCK = "events.jsonl", "index.html", ".yolocli-events", ".yolocli-lock"
PICTURES, CLIPS, PENDING = "pictures", "clips", ".yolocli-pending"
FORMAT_VERSION = 1

Record = dict[str, Any]
FIELDS: dict[str, Any] = {
    "source": str,
    "class": str,
    "start": int | float,
    "end": int | float,
    "score": int | float,
    "picture": str,
    "clip": str | None,
}

log = logging.getLogger("yolocli")


def as_record(event: Event) -> Record:
    times: Record = {"start": round(event.start, 3), "end": round(event.end, 3)}
    if event.clock is not None:
        times |= {"clock": clock_time(event.clock), "clock_end": clock_time(event.clock + event.end - event.start)}
    return {"source": event.source, "class": event.name, **times, "score": round(event.score, 3)}


def file_stem(event: Event) -> str:
    """Such as street-00-01-30-dog or door-2027-01-04-18-00-05-dog, in letters that every file system takes."""
    minutes, seconds = divmod(int(event.start), 60)
    source, when = Path(event.source).stem, f"{minutes // 60:02}-{minutes % 60:02}-{seconds:02}"
    if event.clock is not None:
        source, when = event.source, clock_time(event.clock)[:19].replace("T", "-")
    parts = (re.sub(r"[\W_]+", "-", text).strip("-")[:30] for text in (source, when, event.name))
    return "-".join(filter(None, parts))


class EventFolder:
    """Making one checks the folder. Nothing is written before the first event or source is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_dir():
            raise YoloError(f"{path} is a file, and events are saved in a folder. Choose another name.")
        if not (path / JOURNAL).exists() and (foreign := [name for name in (EVENTS, PAGE) if (path / name).exists()]):
            raise YoloError(f"{path / foreign[0]} exists, and is not ours. Choose another folder.")
        if any(line.get("format", 0) > FORMAT_VERSION for line in read_lines(path / JOURNAL)):
            raise YoloError(f"{path} was written by a later release. Upgrade yolocli, or choose another folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock

        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / LOCK):
                if not (self.path / JOURNAL).exists():
                    append_line(self.path / JOURNAL, {"format": FORMAT_VERSION})
                yield

    def searched(self) -> dict[tuple[str, str], Record]:
        """The journal's latest line for each source's place and settings."""
        lines = (line for line in read_lines(self.path / JOURNAL) if "source" in line)
        return {(Identity(*line["source"]).place, line["settings"]): line for line in lines}

    def save_picture(self, event: Event) -> Record:
        """Gives the event's record, which names the picture and no clip yet."""
        picture = event.picture()
        assert picture is not None
        with writing(self.path):
            path = claim(self.path / PICTURES / f"{file_stem(event)}.jpg")
        try:
            write_picture(path, picture)
        except YoloError:
            path.unlink()
            raise
        return as_record(event) | {"picture": f"{PICTURES}/{path.name}", "clip": None}

    def claim_clip(self, record: Record) -> Path:
        with writing(self.path):
            return claim(self.path / CLIPS / f"{Path(record['picture']).stem}.mp4")

    def add(self, records: Sequence[Record], work: Work | None, complete: bool, replaces: Sequence[str] = ()) -> None:
        """One source's events, all at once. They take the place of those with the pictures in `replaces`."""
        with self.locked():
            if work:  # first, so that events are never there without a line that can replace them
                self.note(work, [*replaces, *(record["picture"] for record in records)], complete=False)
            if replaces:
                self.remove(set(replaces))
            with (self.path / EVENTS).open("a+b") as file:
                length = file.tell()
                file.seek(max(length - 1, 0))
                try:
                    if file.read(1) not in b"\n":  # a power cut tore the last line
                        file.write(b"\n")
                    file.write("".join(json.dumps(record) + "\n" for record in records).encode())
                    file.flush()
                except OSError:  # a full disk may have taken half a line
                    with suppress(OSError):
                        file.close()
                    os.truncate(self.path / EVENTS, length)
                    raise
            if work:
                self.note(work, [record["picture"] for record in records], complete)

    def note(self, work: Work, pictures: list[str], complete: bool) -> None:
        append_line(self.path / JOURNAL, {**work._asdict(), "complete": complete, "pictures": pictures})

    def remove(self, pictures: set[str]) -> None:
        path, kept, gone = self.path / EVENTS, [], []
        for line in path.read_bytes().splitlines(keepends=True) if path.exists() else ():
            if (record := parse(line)) and record["picture"] in pictures:
                gone.append(record)
            else:
                kept.append(line)
        write_atomically(path, b"".join(kept))
        self.discard(gone)

    def files_of(self, record: Record) -> list[Path]:
        """An edited record cannot name one outside the folder."""
        named = ((PICTURES, record["picture"]), (CLIPS, record["clip"]))
        return [self.path / folder / Path(name).name for folder, name in named if name]

    def discard(self, records: Sequence[Record]) -> None:
        for record in records:
            for path in self.files_of(record):
                path.unlink(missing_ok=True)

    def delete(self, records: Sequence[Record]) -> None:
        """Their files go first, since a full disk may have no room for the list without them."""
        with self.locked():
            self.discard(records)
            self.remove({record["picture"] for record in records})

    def records(self) -> list[Record]:
        path = self.path / EVENTS
        return list(filter(None, map(parse, path.read_bytes().splitlines() if path.exists() else ())))

    def write_page(self) -> Path:
        """Live events come first, newest first, and then each recording's in order."""
        with self.locked():
            records = self.records()
            found = sorted((r for r in records if "clock" not in r), key=lambda r: (r["source"], r["start"]))
            write_atomically(self.path / PAGE, page([r for r in records[::-1] if "clock" in r] + found), durable=False)
        return self.path / PAGE

    # A live event's line is written when it is over. Until then it has a pending file, in case the run is killed.

    @contextmanager
    def watched(self) -> Iterator[None]:
        """One run at a time may watch into a folder. It first lists the events that a killed one left."""
        with self.locked():
            (self.path / PENDING).mkdir(exist_ok=True)
            (self.path / EVENTS).touch()
            lock = Lock(self.path / EVENTS)
        try:
            try:
                self.settle_pending()
            except YoloError as error:  # a full disk must not stop watching, nor --keep, which may make room
                log.error("The last run's unfinished events are left for the next start. %s", error)
            yield
        finally:
            lock.release()

    def settle_pending(self) -> None:
        listed = {record["picture"] for record in self.records()}
        for path in sorted((self.path / PENDING).glob("*.json")):
            if (record := parse(path.read_bytes())) and record["picture"] not in listed:
                if record["clip"]:
                    keep_what_plays(self.files_of(record)[-1])
                self.settle(record)
            path.unlink(missing_ok=True)

    def pending_file(self, record: Record) -> Path:
        return self.path / PENDING / f"{Path(record['picture']).stem}.json"

    def note_pending(self, record: Record) -> None:
        with writing(self.path):
            write_atomically(self.pending_file(record), json.dumps(record).encode(), durable=False)

    def settle(self, record: Record) -> Record:
        """List a live event, without its clip if nothing of that plays."""
        if record["clip"] and not ((clip := self.files_of(record)[-1]).exists() and clip.stat().st_size):
            clip.unlink(missing_ok=True)
            record = record | {"clip": None}
        self.add([record], None, complete=True)
        self.pending_file(record).unlink(missing_ok=True)
        return record


def parse(line: bytes) -> Record | None:
    """None for a line that is no event, as someone may have edited the file."""
    with suppress(ValueError):
        record = json.loads(line)
        if isinstance(record, dict) and all(isinstance(record.get(key, ...), kind) for key, kind in FIELDS.items()):
            return record
    return None
