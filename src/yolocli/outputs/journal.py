"""What each saved video or picture was made from, and whether it was finished. `--skip-existing` goes by this.

A folder's journal is a hidden file of JSON lines. Runs only ever append to it, so any number can share it.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from yolocli.base.json_lines import append_line, read_lines
from yolocli.media.sources.identity import Identity

JOURNAL = ".yolocli-journal"


class Work(NamedTuple):
    """A source, and a digest of the model and options that it is run with."""

    source: Identity
    settings: str


class Entry(NamedTuple):
    path: Path
    work: Work
    size: int | None  # bytes; None from when the file is begun until it is closed
    complete: bool

    def is_current(self) -> bool:
        """Whether the file is still the one that was written."""
        return self.path.is_file() and self.size in (None, self.path.stat().st_size)


def note(path: Path, work: Work | None, closed: bool, complete: bool = False) -> None:
    """With no `work`, as for a recording of a camera, it only cancels what was noted of an earlier file."""
    journal = path.with_name(JOURNAL)
    if work:
        size = path.stat().st_size if closed else None
        append_line(journal, {"file": path.name, **work._asdict(), "size": size, "complete": complete})
    elif journal.exists():
        append_line(journal, {"file": path.name})


def read_journal(folder: Path) -> dict[str, list[Entry]]:
    """The latest entry for each file, by the place of its source."""
    latest = {line["file"]: line for line in read_lines(folder / JOURNAL)}
    entries = defaultdict(list)
    for name, line in latest.items():
        if "source" in line:
            work = Work(Identity(*line["source"]), line["settings"])
            entries[work.source.place].append(Entry(folder / Path(name).name, work, line["size"], line["complete"]))
    return entries
