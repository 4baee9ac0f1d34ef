"""CVAT's XML labels, for images and for video: one file for a job, task or project."""

import itertools
import mimetypes
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from yolocli.base.errors import YoloError
from yolocli.data.formats.listing import Box, Entry, Label, Labels, Listing
from yolocli.data.formats.pairing import PictureIndex
from yolocli.data.formats.parsing import expecting, is_true, read_xml, refusing, root_tag, stated_size
from yolocli.data.formats.paths import as_path, split_called, split_of_file
from yolocli.data.formats.shapes import around_ellipse, around_points, around_rotated, join_groups, no_box_notice
from yolocli.data.frame_names import NUMBERED
from yolocli.data.video_frames import extract_frames
from yolocli.media.pictures import is_picture


class Shape(NamedTuple):
    name: str
    element: Element
    towards: Element | None = None  # the next key frame's shape, for a frame in between
    progress: float = 0.0  # from 0 at `element` to 1 at `towards`


def is_cvat(file: Path) -> bool:
    return root_tag(file) == "annotations"


def read_box(element: Element) -> Box | None:
    def numbers(*keys: str) -> tuple[float, ...]:
        return tuple(float(element.attrib[key]) for key in keys)

    degrees = float(element.get("rotation", 0))
    match element.tag:
        case "box":
            return around_rotated(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
        case "polygon":
            return around_points(point.split(",") for point in element.attrib["points"].split(";"))
        case "ellipse":
            x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
            return around_ellipse(x, y, x_radius, y_radius, degrees)
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            return left, top, left + width, top + height
    return None


def read_labels(shapes: list[Shape], size: tuple[float, float] | None) -> Labels:
    parts, notices = [], []
    with expecting("a number for each coordinate of a shape"):
        for name, element, towards, progress in shapes:
            if (box := read_box(element)) is None:
                notices.append(no_box_notice(element.tag))
                continue
            if towards is not None:
                notices.append("frame between key frames, boxes interpolated")
                box = tuple(a + progress * (b - a) for a, b in zip(box, read_box(towards) or box, strict=True))
            difficult = is_true(element.findtext("attribute[@name='difficult']"))
            # Grouped outlines are pieces of one object. Grouped boxes are objects that go together.
            group = element.get("group_id", "0") if element.tag in ("polygon", "mask") else "0"
            parts.append((Label(name, box, difficult), None if group == "0" else group))
        return Labels(join_groups(parts), size=size, notices=notices)


def image_entry(picture: Path, file: Path, image: Element) -> Entry:
    shapes = [Shape(element.get("label", ""), element) for element in image]
    return Entry(picture, file, partial(read_labels, shapes, stated_size(image.get("width"), image.get("height"))))


def frame_of(element: Element) -> int:
    return int(element.attrib["frame"])


def shapes_by_frame(tracks: list[Element], frames: list[int]) -> dict[int, list[Shape]]:
    """CVAT writes every frame of a track. Other tools write only key frames, so `frames` in between are filled in."""
    shapes = defaultdict(list)
    for track in tracks:
        name, elements = track.attrib["label"], sorted(track.findall("*[@frame]"), key=frame_of)
        for element, following in itertools.zip_longest(elements, elements[1:]):
            if is_true(element.get("outside")):  # out of sight until its next shape; an occluded one is still seen
                continue
            first = frame_of(element)
            shapes[first].append(Shape(name, element))
            last = first if following is None else frame_of(following)
            for frame in frames[bisect_right(frames, first) : bisect_left(frames, last)]:
                shapes[frame].append(Shape(name, element, following, (frame - first) / (last - first)))
    return shapes


def meta(root: Element, key: str) -> str:
    """A task has these within its own element, and a job has some beside it."""
    return (root.findtext(f"meta/*/{key}") or root.findtext(f"meta/{key}") or "").strip()


def frame_range(root: Element) -> range:
    start, stop, size = (int(meta(root, key) or 0) for key in ("start_frame", "stop_frame", "size"))
    step = int(meta(root, "frame_filter").removeprefix("step=") or 1)
    return range(start, stop + 1 if stop else start + size * step if size else sys.maxsize, step)


def is_video(file: Path) -> bool:
    return file.suffix.lower() == ".mkv" or (mimetypes.guess_type(file.name)[0] or "").startswith("video/")


def find_video(file: Path, root: Element, files: list[Path]) -> Path | None:
    """The one that the file names, or else the one named like the file, or else the only one."""
    source = as_path(meta(root, "source")).name
    videos = list(filter(is_video, files))
    found = [f for f in files if f.name == source] or [video for video in videos if video.stem == file.stem] or videos
    return found[0] if len(found) == 1 else None


def find_frames(listing: Listing, file: Path, root: Element, files: list[Path]) -> dict[int, Path]:
    """The picture of each frame: as exported with the labels, or taken from the video."""
    pictures, wanted = list(filter(is_picture, files)), frame_range(root)
    numbered = [(int(match[1]), picture) for picture in pictures if (match := NUMBERED.fullmatch(picture.stem))]
    frames = dict(numbered)
    if len(frames) < len(numbered):
        raise YoloError(f"Several videos' frames are near {file}. Give each video and its labels a folder.")
    if frames and (min(frames), max(frames)) == (wanted.start + 1, wanted.stop):
        raise YoloError(f"The frames near {file} are numbered from 1, and CVAT counts from 0. Give the video instead.")
    if frames:
        return {frame: picture for frame, picture in frames.items() if frame in wanted}
    if root.find("meta/project") is None:  # a project numbers the frames of all its videos in one run
        if video := find_video(file, root, files):
            if video.name != meta(root, "source"):
                listing.report("labels that do not name this video, taken to be of it", [f"{file} ({video.name})"])
            return extract_frames(video, wanted)
        if len(pictures) == len(wanted):
            listing.report("tracks that name no pictures, taken to follow the order of their names", [file])
            return dict(zip(wanted, sorted(pictures, key=str), strict=True))
    raise YoloError(
        f"Found no frames for {file}. Export it with 'Save images', or put each task's export in a folder with its "
        "video alone."
    )


def video_entries(listing: Listing, file: Path, root: Element, items: list[Element], files: list[Path]) -> list[Entry]:
    """From tracks, or from <image> elements that are a video's frames."""
    frames = find_frames(listing, file, root, files)
    images = {int(item.attrib["name"].removeprefix("frame_")): item for item in items if item.tag == "image"}
    shapes = shapes_by_frame([item for item in items if item.tag == "track"], sorted(frames))
    listing.report_orphans(f"{file} (frame {frame})" for frame in sorted({*images, *shapes} - {*frames}))
    if images:
        return [image_entry(frames[frame], file, image) for frame, image in images.items() if frame in frames]
    size = stated_size(meta(root, "original_size/width"), meta(root, "original_size/height"))
    return [Entry(picture, file, partial(read_labels, shapes[frame], size)) for frame, picture in frames.items()]


def below(folders: Iterable[Path], files: list[Path]) -> list[Path]:
    """The files in the first of these folders that has more than XML files, or else all."""
    within = ([file for file in files if file.parts[: len(folder.parts)] == folder.parts] for folder in folders)
    return next((found for found in within if any(file.suffix.lower() != ".xml" for file in found)), files)


def add_cvat(listing: Listing, file: Path, index: PictureIndex, files: list[Path]) -> None:
    with refusing(file, "CVAT XML"):
        root = read_xml(file)
        subsets = defaultdict(list)  # a project's export has each in a folder of its own
        for item in root.findall("image") + root.findall("track"):
            subsets[item.get("subset", "")].append(item)
        for subset, items in subsets.items():
            split = split_called(subset) or split_of_file(file, index.root)
            images = [item for item in items if item.tag == "image" and not NUMBERED.fullmatch(item.attrib["name"])]
            pictures = index.locate([as_path(subset) / as_path(image.attrib["name"]) for image in images], file, split)
            listing.add(split, map(image_entry, pictures, itertools.repeat(file), images))
            if of_video := [item for item in items if item.tag == "track" or NUMBERED.fullmatch(item.attrib["name"])]:
                near = below([file.parent / "images" / subset, file.parent, index.root / "images" / file.stem], files)
                listing.add(split, video_entries(listing, file, root, of_video, near))
