"""Detections as JSON Lines or CSV. Each frame is written at once, so the file is whole at every moment."""

import csv
import io
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from yolocli.errors import YoloError, writing
from yolocli.files import unfinished_mark
from yolocli.result import Result

COLUMNS = ("source", "frame", "time", "class", "score", "x1", "y1", "x2", "y2", "track")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}  # file names need not be UTF-8


def as_record(result: Result) -> dict[str, Any]:
    detections = [
        {"class": name, "score": round(score, 3), "box": [round(edge, 1) for edge in box]}
        | ({} if track is None else {"track": track})
        for name, score, box, track in result.detections
    ]
    return {
        "source": result.source,
        "frame": result.frame,
        "time": round(result.time, 6) + 0.0,
        "detections": detections,
    }


def json_line(result: Result) -> str:
    return json.dumps(as_record(result)) + "\n"


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def csv_rows(result: Result) -> str:
    """A row for each detection. A frame without any gets one row with those columns empty."""
    record = as_record(result)
    frame = (as_text(record["source"]), record["frame"], record["time"])
    rows = [(*frame, as_text(d["class"]), d["score"], *d["box"], d.get("track")) for d in record["detections"]]
    text = io.StringIO()
    csv.writer(text).writerows(rows or [frame + (None,) * (len(COLUMNS) - len(frame))])
    return text.getvalue()


FORMATS = {".jsonl": json_line, ".ndjson": json_line, ".csv": csv_rows}


def finished_length(path: Path) -> int:
    """The bytes of the file that belong to sources that were worked to their end."""
    mark = unfinished_mark(path)
    size = path.stat().st_size if path.exists() else 0
    return min(int(mark.read_text() or size), size) if mark.exists() else size


def recorded_sources(path: Path) -> set[str]:
    length = finished_length(path)
    if not length:
        return set()
    try:
        with path.open("rb") as file:
            lines = (line.decode(**TEXT) for line in file if file.tell() <= length)
            if path.suffix.lower() == ".csv":
                return {row["source"].removeprefix("'") for row in csv.DictReader(lines)}
            return {json.loads(line)["source"] for line in lines}
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise YoloError(f"{path} does not hold records that can be continued. Choose another name.") from error


class RecordWriter:
    """The file is opened with the first record, so a run that finds nothing to read leaves it as it was."""

    def __init__(self, path: Path, continues: bool) -> None:
        self.path, self.to_stdout = path, str(path) == "-"
        self.format = json_line if self.to_stdout else FORMATS[path.suffix.lower()]
        self.length = finished_length(path) if continues and not self.to_stdout else 0
        self.file: io.BufferedWriter | None = None
        self.unfinished = False

    def open(self) -> io.BufferedWriter:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file = self.path.open("ab")
        file.truncate(self.length)
        unfinished_mark(self.path).unlink(missing_ok=True)
        return file

    def write(self, result: Result, more_to_come: bool) -> None:
        """While there is `more_to_come` from this source, a mark notes where its records began."""
        text = self.format(result)
        if self.to_stdout:
            with writing("standard output"):
                print(text, end="", flush=True, file=sys.stdout)
            return
        if self.format is csv_rows and not self.length:
            text = ",".join(COLUMNS) + "\r\n" + text
        with writing(self.path):
            self.file = self.file or self.open()
            if more_to_come and not self.unfinished:
                unfinished_mark(self.path).write_text(str(self.length))
                self.unfinished = True
            content = text.encode(**TEXT)
            self.file.write(content)
            self.file.flush()
            self.length += len(content)

    def finish_source(self) -> None:
        if self.unfinished:
            unfinished_mark(self.path).unlink()
            self.unfinished = False

    def close(self) -> None:
        if self.file:
            with suppress(OSError):  # a write that failed was reported then
                self.file.close()
            os.truncate(self.path, self.length)  # a full disk may have taken half a line
