"""Where each result goes. All is checked before any work starts, so that no file is lost to a slip."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yolocli.base.addresses import is_url
from yolocli.base.errors import YoloError, refuse_both
from yolocli.base.machine import rank_and_world
from yolocli.jobs.inputs import DEFAULT_FOLDER, MEDIA_SUFFIXES, Input
from yolocli.media.pictures import WRITABLE_SUFFIXES, opens_as_picture
from yolocli.media.sources.identity import Identity, identify
from yolocli.outputs.output_file import IfExists, exists_error
from yolocli.outputs.record_sink import STANDARD_OUTPUT
from yolocli.outputs.records import FORMATS, is_mot


@dataclass(frozen=True)
class Destinations:
    """What the user asked for."""

    output: Path | None = None  # a file or a folder
    records: Path | None = None  # "-" for standard output
    save: bool = True
    overwrite: bool = False
    skip_existing: bool = False


@dataclass(frozen=True)
class Task:
    source: str | int
    identity: Identity | None
    output: Path | None
    if_exists: IfExists
    record: bool
    relative: Path  # the source's name among the others


@dataclass(frozen=True)
class OutputPlan:
    tasks: list[Task]
    records: Path | None = None
    if_records_exist: IfExists = IfExists.REFUSE
    skip_existing: bool = False

    @property
    def overwrites(self) -> bool:
        return self.if_records_exist is IfExists.REPLACE or any(
            task.if_exists is IfExists.REPLACE for task in self.tasks
        )


def is_still(name: str | int) -> bool:
    return isinstance(name, str) and not is_url(name) and opens_as_picture(Path(name))


def names_a_file(output: Path) -> bool:
    return output.suffix.lower() in MEDIA_SUFFIXES and not output.is_dir()


def output_name(item: Input) -> Path:
    """A picture keeps its format if we can write it, and otherwise becomes a JPEG."""
    if not is_still(item.name):
        return item.relative.with_suffix(".mp4")
    return item.relative if item.relative.suffix.lower() in WRITABLE_SUFFIXES else item.relative.with_suffix(".jpg")


def output_paths(inputs: Sequence[Input], output: Path) -> list[Path]:
    if names_a_file(output):
        if len(inputs) > 1:
            raise YoloError(f"{len(inputs)} sources cannot all be saved as {output}. Give -o a folder.")
        suffixes = WRITABLE_SUFFIXES if is_still(inputs[0].name) else (".mp4",)
        if output.suffix.lower() not in suffixes:
            raise YoloError(
                f"This source cannot be saved as {output.suffix}. Name the output {output.stem}{suffixes[0]}."
            )
        return [output]
    names = [output_name(item) for item in inputs]
    uses = Counter(str(name).casefold() for name in names)  # some file systems ignore case
    paths = []
    taken: set[str] = set()
    numbers: Counter[str] = Counter()
    for item, name in zip(inputs, names, strict=True):
        if uses[str(name).casefold()] > 1 and name != item.relative:
            name = Path(f"{item.relative}{name.suffix}")  # a.mov beside a.mp4, a.heic beside a.jpg
        free, key = name, str(name).casefold()
        while str(free).casefold() in taken:
            numbers[key] += 1
            free = name.with_stem(f"{name.stem}-{numbers[key] + 1}")
        taken.add(str(free).casefold())
        paths.append(output / free)
    return paths


def inode(path: str | int | Path) -> tuple[int, int] | None:
    """The same for every name of a file. None if there is no such file."""
    if isinstance(path, int) or not os.path.isfile(path):  # noqa: PTH113
        return None
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def check_target(path: Path, inputs: set[tuple[int, int] | None], replace: bool) -> None:
    if existing := inode(path):
        if existing in inputs:
            raise YoloError(f"{path} is an input, and inputs are never overwritten. Choose another name.")
        if not replace:
            raise exists_error(path)


def check_destinations(wanted: Destinations) -> None:
    refuse_both({"-o": wanted.output, "--no-save": not wanted.save})
    refuse_both({"--overwrite": wanted.overwrite, "--skip-existing": wanted.skip_existing})
    if is_url(wanted.output) or is_url(wanted.records):
        raise YoloError("Results cannot be sent to a URL. Give -o and --records files.")
    if wanted.output and (str(wanted.output) in ("-", os.devnull) or wanted.output.suffix.lower() in FORMATS):
        raise YoloError(f"-o saves video or pictures, which {wanted.output} cannot hold. Use --records or --no-save.")
    if wanted.records and wanted.records != STANDARD_OUTPUT and wanted.records.suffix.lower() not in FORMATS:
        raise YoloError(f"Records cannot be written as '{wanted.records.name}'. End the name in .jsonl, .csv or .txt.")


def if_output_exists(wanted: Destinations) -> IfExists:
    """With --skip-existing, this is for a file that was made from something else."""
    if not wanted.output or (wanted.skip_existing and not names_a_file(wanted.output)):
        return IfExists.NUMBER
    return IfExists.REPLACE if wanted.overwrite else IfExists.REFUSE


def make_plan(inputs: Sequence[Input], wanted: Destinations) -> OutputPlan:
    """This process's share of the inputs. What an earlier run finished is left out later, by `resume`."""
    check_destinations(wanted)
    if is_mot(wanted.records) and (len(inputs) > 1 or wanted.skip_existing or any(is_still(i.name) for i in inputs)):
        raise YoloError(
            f"{wanted.records} would be in MOTChallenge's format, which holds the tracks of one video. "
            "Give one video, without --skip-existing, or end the name in .jsonl or .csv."
        )
    rank, world = rank_and_world()
    protected, may_exist = {inode(item.name) for item in inputs}, wanted.overwrite or wanted.skip_existing

    records = wanted.records
    if records and records != STANDARD_OUTPUT:
        records = records.with_suffix(f".rank{rank}{records.suffix}") if world > 1 else records
        check_target(records, protected, may_exist)

    paths = output_paths(inputs, wanted.output or DEFAULT_FOLDER) if wanted.save else [None] * len(inputs)
    if_exists, tasks = if_output_exists(wanted), []
    for item, output in list(zip(inputs, paths, strict=True))[rank::world]:
        if output and wanted.output:
            check_target(output, protected, may_exist)
        tasks.append(Task(item.name, identify(item.name), output, if_exists, records is not None, item.relative))
    if wanted.skip_existing:
        return OutputPlan(tasks, records, IfExists.CONTINUE, skip_existing=True)
    return OutputPlan(tasks, records, IfExists.REPLACE if wanted.overwrite else IfExists.REFUSE)
