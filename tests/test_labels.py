"""What labelling tools write besides plain boxes is read, reported or refused."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from labelled import COCO, CVAT, EXPECTED, LABELME, TXT, XML, contents, studio_result, write, write_pictures
from PIL import Image

from yolocli import YoloError
from yolocli.data.splits import Splits

DOG = [("dog", [20, 10, 60, 50])]
NAMES = {"classes.txt": "cat\ndog"}
YAML = {"data.yaml": "train: images\nnames: [cat, dog]"}


def read(files, folder=".", split="all"):
    """The labels by picture, and the problems as one text. Those of picture b, which has no labels, are left out."""
    if folder:
        write_pictures(folder)
    write({name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()})
    dataset = Splits(Path("d")).read(split)
    said = [f"{cause}: {place}" for cause, place in dataset.problems if not cause.startswith("no label file")]
    return contents(dataset), "\n".join(said)


def voc(size, box, more=""):
    sides = "".join(f"<{key}>{value}</{key}>" for key, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    return (
        f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><name>dog</name><bndbox>{sides}</bndbox>{more}</object></annotation>"
    )


def coco(size=(200, 100), **annotation):
    image = {"id": 7, "file_name": "a.PNG", "width": size[0], "height": size[1]}
    return COCO | {"images": [image], "annotations": [{"image_id": 7, "category_id": 9} | annotation]}


def labelme(*shapes, size=(200, 100)):
    shapes = [{"label": "dog", "shape_type": kind, "points": points, "group_id": id} for kind, points, id in shapes]
    return LABELME | {"shapes": shapes, "imageWidth": size[0], "imageHeight": size[1]}


def cvat(shapes, size=(200, 100)):
    return f'<annotations><image name="a.PNG" width="{size[0]}" height="{size[1]}">{shapes}</image></annotations>'


def studio(*results):
    return [{"data": {"image": "a.PNG"}, "annotations": [{"result": list(results)}]}]


ROTATION = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
TALL = [("dog", [30, 10, 50, 50])]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.xml", cvat('<box label="dog" xtl="20" ytl="20" xbr="60" ybr="40" rotation="90"/>'), TALL),
        ("a.xml", cvat('<ellipse label="dog" cx="40" cy="30" rx="20" ry="10" rotation="90"/>'), TALL),
        ("a.xml", cvat('<mask label="dog" rle="0, 1600" left="20" top="10" width="40" height="40"/>'), DOG),
        ("a.xml", cvat('<box label="dog" xtl="20" ytl="10" xbr="60" ybr="50" group_id="1"/>' * 2), DOG * 2),
        ("a.xml", cvat('<polygon label="dog" points="20,10;60,10;40,50" group_id="1"/>' * 2), DOG),
        ("a.xml", voc((200, 100), (21, 21, 60, 40), ROTATION), TALL),
        ("a.json", coco(bbox=[20, 20, 40, 20], attributes={"rotation": 90.0}), TALL),
        ("a.json", coco(bbox=[], segmentation=[[20, 10, 30, 10, 25, 20], [60, 50, 55, 40, 50, 50]]), DOG),
        ("a.json", labelme(("circle", [[40, 30], [52, 46]], None)), DOG),
        ("a.json", labelme(("polygon", [[20, 10], [30, 20], [20, 20]], 0), ("mask", [[50, 40], [60, 50]], 0)), DOG),
        (
            "a.json",
            studio(
                studio_result("rectanglelabels", x=25, y=10, width=20, height=20, rotation=90, rectanglelabels=["dog"])
            ),
            TALL,
        ),
        (
            "a.json",
            studio(studio_result("ellipselabels", x=20, y=30, radiusX=5, radiusY=20, ellipselabels=["dog"])),
            TALL,
        ),
        (
            "a.xml",
            "<annotation><object><name>dog</name><robndbox><cx>40</cx><cy>30</cy><w>40</w><h>20</h>"
            "<angle>1.5707963</angle></robndbox></object></annotation>",
            TALL,
        ),
    ],
)
def test_a_shape_becomes_the_upright_box_around_it(name, content, expected):
    assert read({name: content})[0]["a"] == expected


@pytest.mark.parametrize(
    ("files", "notice"),
    [
        ({"a.xml": voc((100, 50), (11, 6, 30, 25))}, "another size, scaled"),
        ({"a.xml": voc((50, 100), (6, 71, 25, 90))}, "another size, scaled"),  # and without regard to EXIF
        ({"a.json": coco((400, 200), bbox=[40, 20, 80, 80])}, "another size, scaled"),
        ({"a.json": labelme(("rectangle", [[10, 5], [30, 25]], None), size=(100, 50))}, "another size, scaled"),
        ({"a.xml": cvat('<box label="dog" xtl="10" ytl="5" xbr="30" ybr="25"/>', (100, 50))}, "another size, scaled"),
        ({"a.txt": "2 .2 .3 .2 .4", "classes.txt": "cat\n\ndog\nbird\n\n"}, "blank line"),
        ({"a.txt": "1 .2 .3 .2 .4", "x.data": "train=.\nnames=x.names", "x.names": "\ndog\nbird"}, "blank line"),
        ({"a.txt": "1 .2 .3 .2 .4 17"} | NAMES, "score or track id"),
        ({"a.txt": "1 .2 .3 .2 .4 .9 1"} | NAMES, "score or track id"),
        ({"a.txt": "1 .1 .1 .3 .1 .3 .5 .1 .5 .9"} | NAMES, "score or track id"),
        ({"a.json": labelme(("point", [[1, 1]], 1), ("rectangle", [[20, 10], [60, 50]], 1))}, "type point has no box"),
        ({"a.xml": cvat('<tag label="day"/><polygon label="dog" points="20,10;60,10;40,50"/>')}, "type tag has no box"),
        ({"a.json": coco(bbox=[20, 10, 40, 40])}, "no label file lists, left out: d/b.jpg"),
        ({"a.xml": voc((0, 0), (21, 11, 60, 50)), "a.txt": TXT} | NAMES, "second label file"),
        ({"a.xml": voc((0, 0), (21, 11, 60, 50)), "b.json": "{"}, "unreadable labels, picture left out: d/b.json"),
    ],
)
def test_what_is_assumed_or_passed_over_gets_a_notice(files, notice):
    labels, said = read(files)
    assert labels["a"] == DOG
    assert notice in said


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 11))
ENTITIES = (
    '<!DOCTYPE a [<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 11)) + "]>"
)
DEEP = "[" * 200_000 + "]" * 200_000
REFUSED = {
    "other shape": ({"a.xml": voc((100, 100), (11, 6, 30, 25))}, "100 x 100, and this one is 200 x 100"),
    "stale size": ({"a.xml": voc((40, 20), (21, 11, 60, 50))}, "do not fit the 40 x 20"),
    "coco fractions": ({"a.json": coco(bbox=[0.8, 0.8, 0.3, 0.3])}, "from 0 to 1"),
    "voc fractions": ({"a.xml": voc((200, 100), (0.1, 0.1, 0.3, 0.5))}, "from 0 to 1"),
    "labelme fractions": ({"a.json": labelme(("rectangle", [[0.1, 0.1], [0.3, 0.5]], None))}, "from 0 to 1"),
    "blank name": ({"a.txt": TXT, "classes.txt": "cat\n\ndog"}, "name is blank"),
    "no names": ({"a.txt": TXT}, "add a classes.txt"),
    "pose": ({"a.txt": "1 .2 .3 .2 .4 .2 .3 1"} | NAMES, "line 1"),
    "decimal commas": ({"a.txt": "1 0,2 0,3 0,2 0,4"} | NAMES, "decimal points"),
    "no pictures": ({"c.xml": XML}, "c.xml, but no pictures"),
    "a folder for names": ({"obj.data": "train = .\nnames ="}, "no names file"),
    "zero byte": ({"c.json": COCO | {"images": [{"id": 7, "file_name": "a\0"}]}}, "zero byte"),
    "declared encoding": ({"a.xml": '<?xml version="1.0" encoding="GB2312"?>' + XML}, "save it as UTF-8"),
    "aliased names": ({"data.yaml": ALIASES + "train: .\nnames: *a10"}, "aliases expand"),
    "aliased paths": ({"data.yaml": ALIASES + "train: *a10\nnames: [cat]"}, "aliases expand"),
    "deep yaml": ({"data.yaml": "names:\n" + "- " * 20_000}, "nested too deeply"),
    "deep json": ({"c.json": DEEP}, "nested too deeply"),
    "deep labelme": ({"a.json": DEEP}, "nested too deeply"),
    "deep xml": ({"a.xml": "<annotation>" * 20_000 + "</annotation>" * 20_000}, "nested too deeply"),
    "voc entities": ({"a.xml": ENTITIES + XML.replace("dog", "&e10;")}, "entities"),
    "cvat entities": ({"c.xml": ENTITIES + CVAT.replace("dog", "&e10;")}, "entities"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_labels_that_cannot_be_used_are_refused_with_the_cause(case):
    files, words = REFUSED[case]
    with pytest.raises(YoloError, match=words):
        read(files)


@pytest.mark.parametrize(
    ("name", "text"), [("a.xml", XML), ("c.xml", CVAT), ("a.json", json.dumps(LABELME)), ("c.json", json.dumps(COCO))]
)
def test_another_encoding_is_named_as_the_cause(name, text):
    write_pictures(".")
    Path("d", name).write_text(text.replace("dog", "狗"), "gbk")
    with pytest.raises(YoloError, match="save it as UTF-8"):
        read({})


def test_doubled_carriage_returns_are_no_blank_lines():
    assert read({"a.txt": TXT, "classes.txt": "cat\r\r\ndog\r\r\n"}) == (EXPECTED, "")


def test_yaml_aliases_of_ordinary_size_are_read():
    files = {"data.yaml": "all: &names [cat, dog]\nnames: *names\ntrain: &here .\nval: *here", "a.txt": TXT}
    assert read(files) == (EXPECTED, "")


@pytest.mark.parametrize(
    ("files", "orphan"),
    [
        ({"xml/a.xml": XML, "xml/c.xml": XML, "pom.xml": "<project/>"}, "d/xml/c.xml"),
        ({"labels/a.txt": TXT, "labels/c.txt": TXT, "notes.txt": "Day 1"} | NAMES, "d/labels/c.txt"),
        ({"labels/a.txt": TXT, "labels/day2/c.txt": TXT} | YAML, "d/labels/day2/c.txt"),
        (
            {"labels/a.txt": TXT, "labels/c.txt": TXT, "t": "images/a.PNG", "data.yaml": "train: t\nnames: [cat, dog]"},
            "d/labels/c.txt",
        ),
        ({"images/a.json": LABELME, "images/c.json": LABELME | {"imagePath": "c.jpg"}}, "d/images/c.json"),
        ({"c.json": COCO | {"annotations": [*COCO["annotations"], {"image_id": 8}]}}, "d/c.json (image_id 8)"),
    ],
)
def test_labels_without_a_picture_are_reported(files, orphan):
    labels, said = read(files, "images")
    assert (labels["a"], said) == (EXPECTED["a"], f"labels without a picture, left out: {orphan}")


def test_an_avif_picture_has_its_labels():
    write({"a.txt": TXT} | NAMES)
    Image.new("RGB", (200, 100)).save("d/a.avif")
    assert read({}, None) == ({"a": EXPECTED["a"]}, "")


def test_a_devkit_reports_what_its_lists_leave_out():
    files = {f"Annotations/{name}.xml": XML for name in "abc"} | {"ImageSets/Main/train.txt": "a"}
    _, said = read(files, "JPEGImages")
    assert "without a picture, left out: d/Annotations/c.xml" in said
    assert "no list of ImageSets/Main, left out: d/JPEGImages/b.jpg" in said


@pytest.mark.parametrize("copies", ["AnnotationsVisualization", "SegmentationClassPNG", "Annotations/vis", "previews"])
def test_labels_go_to_the_pictures_and_not_to_their_previews(copies):
    write_pictures(copies)
    labels, said = read({"Annotations/a.xml": XML}, "photos")
    assert labels == EXPECTED
    assert {entry.picture.parent.name for entry in Splits(Path("d")).parts["train"]} == {"photos"}
    assert f"preview of another picture, left out: d/{copies}/a.PNG" in said


def test_a_folder_of_masks_with_labels_of_its_own_is_pictures():
    write_pictures("faces")
    read({"masks/a.xml": XML, "faces/a.xml": XML}, "masks")
    assert Splits(Path("d")).read("all").counts() == {"cat": 2, "dog": 2}


def test_of_pictures_with_one_name_the_stated_one_is_labelled_and_else_none():
    write_pictures("other")
    with pytest.raises(YoloError, match=r"may label d/other/a\.PNG or d/photos/a\.PNG"):
        read({"saved/a.xml": XML}, "photos")
    Path("d/saved/a.xml").unlink()
    read({"saved/a.json": LABELME}, None)
    assert [s.path for s in Splits(Path("d")).read("all").samples if len(s.boxes)] == [Path("d/photos/a.PNG")]


def tracks(shapes, meta="<start_frame>0</start_frame><stop_frame>5</stop_frame>"):
    boxes = "".join(
        f'<box frame="{frame}" outside="{outside}" occluded="1" xtl="{x}" ytl="8" xbr="{x + 10}" ybr="20"/>'
        for frame, x, outside in shapes
    )
    return f'<annotations><meta><task>{meta}</task></meta><track id="0" label="dog">{boxes}</track></annotations>'


def write_frames(numbers, folder="images", name="frame_{:06}.PNG"):
    Path("d", folder).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Image.new("RGB", (64, 32)).save(Path("d", folder, name.format(number)))


def left_sides(labels):
    return [[box[0] for _, box in objects] for objects in labels.values()]


@pytest.mark.parametrize("name", ["frame_{:06}.PNG", "photo{}.jpg"])
def test_a_track_is_interpolated_between_key_frames_and_absent_while_outside(name):
    write_frames(range(6), name=name)
    labels, said = read(
        {"annotations.xml": tracks([(0, 4, 0), (2, 8, 0), (3, 8, 1), (5, 30, 0), (10**9, 30, 0)])}, None
    )
    assert left_sides(labels) == [[4], [6], [8], [], [], [30]]
    assert "interpolated" in said
    assert "without a picture, left out: d/annotations.xml (frame 1000000000)" in said


def test_tracks_take_their_frames_from_the_video_once(caplog, monkeypatch):
    monkeypatch.setenv("YOLO_CACHE", "cache")
    meta = "<start_frame>1</start_frame><stop_frame>5</stop_frame><frame_filter>step=2</frame_filter>"
    meta += "<source>v.mp4</source>"
    files = {"annotations.xml": tracks([(1, 4, 0), (3, 8, 0), (5, 8, 1)], meta)}
    with pytest.raises(YoloError, match="Found no frames"):
        read(files, None)
    with av.open("d/v.mp4", "w") as video:
        track = video.add_stream("libx264", 25, width=64, height=32)
        for number in range(8):
            video.mux(track.encode(av.VideoFrame.from_ndarray(np.full((32, 64, 3), 30 * number, np.uint8))))
        video.mux(track.encode())
    shutil.copy("d/v.mp4", "d/other.mp4")
    labels, said = read(files, None)
    assert (left_sides(labels), said) == ([[4], [8], []], "")
    samples = Splits(Path("d")).read("all").samples
    assert [round(np.mean(Image.open(sample.path)) / 30) for sample in samples] == [1, 3, 5]
    assert caplog.text.count("Saving the frames") == 1


def test_frames_numbered_from_one_are_refused():
    write_frames(range(1, 7))
    with pytest.raises(YoloError, match="numbered from 1"):
        read({"annotations.xml": tracks([(1, 4, 0)])}, None)


def test_a_cvat_project_s_subsets_are_splits():
    write_pictures("images/Train")
    write_frames([0], "images/Validation")
    write_frames([0], "images/Test")
    track = '<track label="dog" subset="{}"><box frame="0" xtl="{}" ytl="8" xbr="30" ybr="20"/></track>'
    of_video = track.format("Validation", 4) + track.format("Test", 9) + "</annotations>"
    files = {"annotations.xml": CVAT.replace("<image ", '<image subset="Train" ').replace("</annotations>", of_video)}
    assert read(files, None, "train") == (EXPECTED, "")
    assert [left_sides(read(files, None, split)[0]) for split in ("val", "test")] == [[[4]], [[9]]]


def test_an_unlabelled_task_of_label_studio_is_not_background():
    tasks = studio(studio_result("rectanglelabels", x=10, y=10, width=20, height=40, rectanglelabels=["dog"]))
    tasks.append({"data": {"image": "b.jpg"}, "annotations": [{"was_cancelled": True, "result": []}]})
    assert read({"tasks.json": tasks}) == ({"a": DOG}, "task skipped or not yet labelled, picture left out: d/b.jpg")
