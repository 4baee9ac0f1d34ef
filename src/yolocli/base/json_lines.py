"""Files of JSON lines that are only ever added to."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from yolocli.base.errors import writing


def append_line(path: Path, entry: Mapping[str, object]) -> None:
    """It begins with its own line break, in case a full disk tore the line before it."""
    with writing(path), path.open("ab") as file:
        file.write(b"\n" + json.dumps(entry).encode())


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """All but the torn ones."""
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError):
            yield json.loads(line)
