"""The syntax of a cfg file: sections of options, each of which remembers its line."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from yolocli.base.errors import YoloError

MAX_BYTES = 1_000_000  # the largest real ones have 20,000
MAX_COUNT = 2**31 - 1  # Darknet reads them as C ints
MAX_SHOWN = 60  # characters of a line, in an error


@dataclass
class Section:
    path: Path
    kind: str
    line: int
    options: dict[str, tuple[str, int]] = field(default_factory=dict)  # value and line
    read: set[str] = field(default_factory=set)

    def error(self, problem: str, key: str = "") -> YoloError:
        value, line = self.options.get(key, ("", self.line))
        subject = f"[{self.kind}] {key}={value}" if key in self.options else f"[{self.kind}]"
        return YoloError(f"{self.path}, line {line}: {subject[:MAX_SHOWN]} {problem}.")

    def get[T](self, key: str, convert: Callable[[str], T], default: T) -> T:
        self.read.add(key)
        try:
            return convert(self.options[key][0]) if key in self.options else default
        except ValueError:
            raise self.error("is not a value that this option takes. Correct it", key) from None

    def count(self, key: str, default: int = 1, least: int = 1) -> int:
        if (value := self.get(key, int, default)) < least:
            raise self.error(f"needs {key} to be at least {least}. Correct it", key)
        if value > MAX_COUNT:
            raise self.error(f"is over the limit of {MAX_COUNT:,}. Lower it", key)
        return value

    def flag(self, key: str) -> bool:
        return bool(self.get(key, int, 0))

    def numbers[T](self, key: str, convert: Callable[[str], T], default: tuple[T, ...] = ()) -> tuple[T, ...]:
        if values := self.get(key, lambda text: tuple(map(convert, text.strip(",").split(","))), default):
            return values
        raise self.error(f"needs {key}. Add it")


def read_sections(path: Path) -> list[Section]:
    if path.stat().st_size > MAX_BYTES:
        raise YoloError(f"{path} is over 1 MB, so it is no cfg file. Give the text file that lists the layers.")
    sections: list[Section] = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        line = "".join(line.partition("#")[0].split())
        if line.startswith("["):
            sections.append(Section(path, line.strip("[]"), number))
        elif "=" in line and sections and not line.startswith(";"):
            key, _, value = line.partition("=")
            sections[-1].options.setdefault(key, (value, number))  # as in Darknet, the first of two wins
        elif line and not line.startswith(";"):
            raise YoloError(
                f"{path}, line {number}: {line[:MAX_SHOWN]!r} is neither a [section] nor an option in one. Correct it."
            )
    return sections
