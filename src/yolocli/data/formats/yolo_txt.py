"""YOLO's text labels: one file for each picture, with classes by their number in a list of names."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from yolocli.data.formats.listing import Entry, Label, Labels, Listing
from yolocli.data.formats.pairing import PICTURE_FOLDERS, distance, pair
from yolocli.data.formats.parsing import refusing
from yolocli.data.formats.paths import may_exist, with_suffix
from yolocli.data.formats.shapes import around_centre
from yolocli.data.formats.writing import Labelled
from yolocli.geometry.class_names import read_names

NAME_FILES = ("classes.txt", "*.names", "*.labels")
OTHER_NAME_FILES = ("labels.txt", "label.txt", "class_names.txt", "names.txt", "predefined_classes.txt")
EXTRA_VALUES = "values after the box or outline, taken for a score or track id and ignored"


def is_tracked(rows: list[list[float]]) -> bool:
    """Whether each row is a box, a score and a track id. A triangle has as many values, but no column of ids."""
    return all(len(row) == 7 for row in rows) and any(
        all(row[column] >= 1 and row[column].is_integer() for row in rows) for column in (5, 6)
    )


def count_coordinates(values: list[float]) -> int:
    """An odd value at the end is a score or track id. A pose, with three values for each point, is not read so."""
    may_be_pose = len(values) > 5 and (len(values) - 4) % 3 == 0 and values[-1] <= 2
    return len(values) if may_be_pose else len(values) - len(values) % 2


def read_rows(path: Path) -> dict[int, list[float]]:
    """By their line numbers."""
    rows = {}
    for number, line in enumerate(path.read_bytes().decode("utf-8-sig").splitlines(), 1):
        try:
            if row := list(map(float, line.split())):
                rows[number] = row
        except ValueError:
            raise ValueError(f"line {number} is not numbers with decimal points and spaces between them") from None
    return rows


def class_name(class_id: float, classes: tuple[str, ...], line: int) -> str:
    if not classes:
        raise ValueError("no file names its classes; add a classes.txt with a name on each line")
    if not (class_id.is_integer() and 0 <= class_id < len(classes)):
        raise ValueError(f"line {line} has class {class_id:g}, and the names run from 0 to {len(classes) - 1}")
    if not classes[int(class_id)]:
        raise ValueError(f"line {line} has class {class_id:g}, whose name is blank; fill it in or remove it")
    return classes[int(class_id)]


def read_txt(path: Path, classes: tuple[str, ...]) -> Labels:
    """A line is a class number, then a box's centre and size, or an outline's points, from 0 to 1."""
    rows = read_rows(path)
    tracked = is_tracked(list(rows.values()))
    objects, notices = [], []
    for number, (class_id, *values) in rows.items():
        points = values[: 4 if tracked else count_coordinates(values)]
        if len(points) < 4 or len(points) % 2 or not all(-0.5 <= value <= 1.5 for value in points):
            raise ValueError(f"line {number} is not a class number and x, y, width, height from 0 to 1")
        if len(points) < len(values):
            notices = [EXTRA_VALUES]
        xs, ys = points[::2], points[1::2]
        box = around_centre(*points) if len(points) == 4 else (min(xs), min(ys), max(xs), max(ys))
        objects.append(Label(class_name(class_id, classes, number), box))
    return Labels(objects, relative=True, notices=notices)


def txt_of(picture: Labelled, class_ids: dict[str, int]) -> str:
    (width, height), lines = picture.size, []
    for name, (x1, y1, x2, y2), *_ in picture.objects:
        box = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
        lines.append("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(class_ids[name], *box))
    return "".join(lines)


def holds_labels(file: Path) -> bool:
    """Unlike notes, and lists of names or pictures."""
    with suppress(OSError, ValueError):
        return any(len(row) >= 5 for row in read_rows(file).values())
    return False


@cache
def mirrors(folder: Path) -> list[Path]:
    """The folders that mirror a folder of pictures, with `labels` in place of `images`."""
    parts = folder.parts
    places = [at for at, part in enumerate(parts) if part.lower() in PICTURE_FOLDERS]
    return [Path(*parts[:at], name, *parts[at + 1 :]) for at in places[-1:] for name in ("labels", "Labels")]


def label_file(picture: Path) -> Path | None:
    """In a folder that mirrors the picture's own, or beside the picture."""
    folders = (*mirrors(picture.parent), picture.parent)
    files = (folder / (picture.stem + suffix) for folder in folders for suffix in (".txt", ".TXT"))
    return next(filter(may_exist, files), None)


def txt_entry(picture: Path, file: Path | None, classes: tuple[str, ...]) -> Entry:
    return Entry(picture, file, partial(read_txt, file, classes)) if file else Entry(picture, None)


def read_classes(file: Path, listing: Listing) -> tuple[str, ...]:
    with refusing(file, "class names"):
        names = read_names(file)
    if "" in names:
        listing.report("blank line among the class names, counted as a class", [file])
    return names


def name_files(files: Iterable[Path], patterns: tuple[str, ...]) -> list[Path]:
    """In the order of the patterns."""
    by_pattern: dict[str, list[Path]] = {pattern: [] for pattern in patterns}
    for file in files:
        by_pattern.get(file.name.lower(), by_pattern.get(f"*{file.suffix.lower()}", [])).append(file)
    return [file for found in by_pattern.values() for file in found]


def loose_txt_entries(listing: Listing, files: list[Path], pictures: list[Path]) -> dict[Path, Entry]:
    """For the pictures that have labels. It sets the listing's classes. Each folder may have its own order of names."""
    lists = name_files(files, NAME_FILES) or [f for f in name_files(files, OTHER_NAME_FILES) if not holds_labels(f)]
    texts = set(with_suffix(files, ".txt")) - set(lists)
    if not lists:  # then only its content tells a label file from a caption
        texts = set(filter(holds_labels, texts))
    labels = {picture: file for picture in pictures if (file := label_file(picture)) and (lists or file in texts)}
    taken = {file.parent for file in labels.values()}  # what else is in these folders has lost its picture
    wanted = {name for picture in pictures if picture not in labels for name in (picture.stem, picture.name)}
    labels = pair(pictures, sorted(f for f in texts if f.parent not in taken and f.stem in wanted))[0] | labels
    listing.report_orphans(file for file in sorted(texts - set(labels.values())) if holds_labels(file))

    names: dict[Path, tuple[str, ...]] = {}
    for file in lists:
        if file.parent not in names:
            names[file.parent] = read_classes(file, listing)
    if labels:
        listing.classes = tuple(dict.fromkeys(name for found in names.values() for name in found))

    @cache
    def names_for(folder: Path) -> tuple[str, ...]:
        nearest = folder if folder in names else min(reversed(names), key=partial(distance, folder), default=folder)
        return names.get(nearest, ())

    return {picture: txt_entry(picture, file, names_for(file.parent)) for picture, file in labels.items()}
