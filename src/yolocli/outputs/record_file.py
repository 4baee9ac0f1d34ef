"""A records file, with a hidden journal of whose lines are where, so that a batch can be continued exactly.

The journal's lines are JSON. The first gives the run's settings. A mark, {"at", "crc", "source"}, says that the
bytes from `at` on are that source's, and gives the checksum of those before. {"finished"} names a source whose
records are complete. A run that is not killed ends with a mark that has "end".
"""

import io
import itertools
import math
import os
import zlib
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from yolocli.base.errors import YoloError, writing
from yolocli.base.files import hidden_beside
from yolocli.base.json_lines import append_line, read_lines
from yolocli.media.sources.identity import Identity
from yolocli.outputs.output_file import IfExists, OutputFile, copy_permissions, link_target
from yolocli.outputs.record_sink import RecordTarget
from yolocli.outputs.records import header_of


def journal_of(path: Path) -> Path:
    return hidden_beside(link_target(path), "journal")


class JournalledFile:
    """Whole lines are appended and flushed, so the file can be read at any moment."""

    def __init__(self, path: Path, settings: str) -> None:
        self.path, self.journal = path, journal_of(path)
        self.file = path.open("wb")
        self.journal.unlink(missing_ok=True)
        append_line(self.journal, {"settings": settings})
        self.length = self.crc = self.marks = 0
        self.source: Identity | None = None

    def mark(self, **more: object) -> None:
        append_line(self.journal, {"at": self.length, "crc": self.crc, "source": self.source, **more})
        self.marks += 1

    def append(self, source: Identity | None, lines: bytes) -> None:
        if source != self.source or self.marks < 2:  # the second mark is the first to check any content
            self.source = source
            self.mark()
        self.file.write(lines)
        self.file.flush()
        self.length, self.crc = self.length + len(lines), zlib.crc32(lines, self.crc)

    def finish(self, source: Identity) -> None:
        append_line(self.journal, {"finished": source})

    def move(self, path: Path) -> None:
        """Windows moves no open file."""
        self.file.close()
        self.path, self.journal = self.path.replace(path), self.journal.replace(journal_of(path))
        self.file = path.open("ab")

    def close(self) -> None:
        with suppress(OSError):  # a write that failed was reported then
            self.file.close()
        with suppress(OSError, YoloError):
            os.truncate(self.path, self.length)  # a full disk may have taken half a line
            self.mark(end=True)


class EarlierRecords:
    """Those of a batch that is to be continued. Making it checks that the file is as that batch left it."""

    def __init__(self, path: Path, settings: str) -> None:
        self.path = path
        entries = list(read_lines(journal_of(path)))
        self.marks = [entry for entry in entries if "at" in entry]
        self.finished = {Identity(*entry["finished"]) for entry in entries if "finished" in entry}
        if not self.marks:
            raise self.foreign()
        for _ in self.lines():
            pass
        if entries[0].get("settings") != settings:
            raise YoloError(f"{path} was made with another model or other options. Give those, or another name.")

    def foreign(self) -> YoloError:
        return YoloError(f"{self.path} is not as a run left it, so it cannot be continued. Choose another name.")

    def lines(self) -> Iterator[tuple[Identity | None, bytes]]:
        """Runs of whole lines, each with its source."""
        crc = 0
        with self.path.open("rb") as file:
            for mark, following in itertools.zip_longest(self.marks, self.marks[1:]):
                if (file.tell(), crc) != (mark["at"], mark["crc"]) or (mark.get("end") and file.read(1)):
                    raise self.foreign()
                end = following["at"] if following else math.inf
                while content := whole_lines(file, end):
                    crc = zlib.crc32(content, crc)
                    yield mark["source"] and Identity(*mark["source"]), content


def whole_lines(file: io.BufferedReader, end: float) -> bytes:
    """About a megabyte from before `end`. A last line that a power cut tore is left out."""
    content = file.read(int(max(min(end - file.tell(), 1 << 20), 0)))
    if content and not content.endswith(b"\n"):
        content += file.readline()
    return content[: content.rfind(b"\n") + 1]


class RecordFile(RecordTarget):
    """The file is changed only with the first record, so a run that finds nothing to read leaves it as it was."""

    def __init__(self, path: Path, if_exists: IfExists, settings: str, clocked: bool) -> None:
        self.path, self.if_exists, self.settings, self.clocked = path, if_exists, settings, clocked
        self.output: OutputFile | None = None
        self.file: JournalledFile | None = None
        self.earlier: EarlierRecords | None = None
        self.redone: Container[str] = ()  # the places of the sources that this run does
        if if_exists is IfExists.CONTINUE:
            if path.exists() and path.stat().st_size:
                self.output = OutputFile(path, if_exists)  # no other run may change it from here on
                try:
                    self.earlier = EarlierRecords(path, settings)
                    with path.open("rb") as file:  # a table keeps its columns
                        self.clocked = file.readline() == header_of(path, clocked=True)
                except BaseException:
                    self.output.unlock()
                    raise
            else:
                self.if_exists = IfExists.CONTINUE if path.exists() else IfExists.REFUSE

    def has_finished(self, source: Identity | None) -> bool:
        return self.earlier is not None and source in self.earlier.finished

    def open(self) -> JournalledFile:
        self.output = self.output or OutputFile(self.path, self.if_exists)
        if self.earlier:
            return self.continued(self.earlier)
        file = JournalledFile(self.output.path, self.settings)
        if header := header_of(self.path, self.clocked):
            file.append(None, header)
        return file

    def continued(self, earlier: EarlierRecords) -> JournalledFile:
        """A copy without the incomplete records of the sources that are done again takes the file's place."""
        path = link_target(self.path)
        file = JournalledFile(hidden_beside(path, "kept"), self.settings)
        copy_permissions(path, file.path)
        try:
            for source, lines in earlier.lines():
                if source is None or source in earlier.finished or source.place not in self.redone:
                    file.append(source, lines)
            for source in earlier.finished:
                file.finish(source)
        except BaseException:
            file.close()
            file.path.unlink()
            file.journal.unlink()
            raise
        file.move(path)
        return file

    def append(self, source: Identity | None, lines: bytes) -> None:
        with writing(self.path):
            self.file = self.file or self.open()
            self.file.append(source, lines)

    def finish(self, source: Identity) -> None:
        if self.file:
            self.file.finish(source)

    def close(self, complete: bool) -> Path | None:
        if self.file:
            self.file.close()
        keep_empty = complete and self.file is not None  # a video without tracks has no MOTChallenge rows
        saved = self.output.close(complete, keep_empty) if self.output else None
        if self.file:
            with writing(self.path):
                self.file.journal.replace(journal_of(saved)) if saved else self.file.journal.unlink()
        return saved
