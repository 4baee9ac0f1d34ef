"""Properties of the label parsers and of the boxes around shapes."""

import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from labelled import COCO, CREATE_ML, CVAT, LABEL_STUDIO, LABELME, TXT, XML, write_pictures
from PIL import Image

from yolocli import YoloError
from yolocli.data.formats.listing import Label
from yolocli.data.formats.shapes import around_ellipse, around_points, around_rotated
from yolocli.data.formats.writing import Labelled
from yolocli.data.formats.yolo_txt import read_txt
from yolocli.data.splits import Splits
from yolocli.geometry.class_names import tidy
from yolocli.outputs.label_folder import LAYOUTS

reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

TRACKS = """<annotations><meta><job><size>2</size><start_frame>0</start_frame><stop_frame>1</stop_frame>
<frame_filter>step=1</frame_filter></job></meta><track label="dog" subset="">
<box frame="0" outside="0" xtl="2" ytl="1" xbr="6" ybr="5" rotation="30"/>
<ellipse frame="2" cx="9" cy="9" rx="3" ry="4"/></track></annotations>"""
SOUND = [
    {"a.xml": XML},
    {"a.txt": TXT, "classes.txt": "cat\ndog"},
    {"data.yaml": "path: .\ntrain: [list.txt]\nnames: {0: cat, 1: dog}", "list.txt": "a.PNG\nb.jpg", "a.txt": TXT},
    {"obj.data": "train = .\nnames = obj.names", "obj.names": "cat\ndog", "a.txt": TXT},
    {"annotations.xml": CVAT},
    {"annotations.xml": TRACKS},
    *({"a.json": json.dumps(content)} for content in (COCO, LABELME, CREATE_ML, LABEL_STUDIO)),
]
VALUE = re.compile(r'"[^"]*"|\[[^][]*\]|\{[^{}]*\}|[-\w.]+')
WORDS = ["", "0", "-1", "1e999", "1e308", "NaN", "9" * 400, "x" * 300, "\0", "\\u0000", "\\ud800", "猫"]
ODD_VALUES = [*WORDS, *(f'"{word}"' for word in WORDS), "null", "true", "[]", "{}", "[[]]", "[null]", "*a", "<a/>"]
NOISE = st.text(st.characters(codec="utf-8", exclude_characters="./\\"), max_size=3)  # no path out of the folder


@st.composite
def damaged(draw):
    """A sound data set with a few of its values replaced."""
    files = dict(draw(st.sampled_from(SOUND)))
    for _ in range(draw(st.integers(1, 3))):
        name = draw(st.sampled_from(sorted(files)))
        start, end = draw(st.sampled_from([match.span() for match in VALUE.finditer(files[name])] or [(0, 0)]))
        files[name] = files[name][:start] + draw(st.sampled_from(ODD_VALUES) | NOISE) + files[name][end:]
    return files


@reuses_folder
@given(damaged())
def test_damaged_labels_give_boxes_within_the_picture_or_an_error_that_says_where(files):
    shutil.rmtree("d", ignore_errors=True)
    write_pictures(".")
    shutil.copy("d/b.jpg", "d/frame_000001.jpg")
    for name, text in files.items():
        Path("d", name).write_text(text, "utf-8")
    try:
        dataset = Splits(Path("d")).read("all")
    except YoloError as error:
        assert re.search(r"\bd\b", str(error))  # it names the folder, or a file in it
        return
    assert all(name.encode() for name in dataset.classes)
    for sample in dataset.samples:
        assert ((sample.boxes >= 0) & (sample.boxes <= sample.size * 2)).all()


@reuses_folder
@given(
    st.lists(st.tuples(st.integers(0, 1), *[st.floats(0, 1)] * 4)),
    st.sampled_from(["", " 0.9", " 17", " 0.9 17", " 17 0.9"]),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_yolo_labels_round_trip(rows, extra, newline):
    Path("a.txt").write_text(newline.join(" ".join(map(str, row)) + extra for row in rows))
    labels = read_txt(Path("a.txt"), ("a", "b"))
    assert bool(labels.notices) == bool(rows and extra)
    for label, (number, x, y, width, height) in zip(labels.objects, rows, strict=True):
        assert (label.name, label.box) == (
            "ab"[number],
            pytest.approx((x - width / 2, y - height / 2, x + width / 2, y + height / 2)),
        )


@given(st.floats(1, 100), st.floats(1, 100), st.floats(-360, 360))
def test_rotated_shapes_have_the_box_of_their_rotated_points(x_radius, y_radius, degrees):
    def rotated(points):
        turned = points * np.exp(1j * math.radians(degrees)) + (5 + 7j)
        return pytest.approx(around_points(zip(turned.real, turned.imag, strict=True)), abs=0.01)

    corners = np.array([complex(x, y) for x in (-x_radius, x_radius) for y in (-y_radius, y_radius)])
    assert around_rotated((5 - x_radius, 7 - y_radius, 5 + x_radius, 7 + y_radius), degrees) == rotated(corners)
    angles = np.linspace(0, 2 * math.pi, 360)
    rim = x_radius * np.cos(angles) + 1j * y_radius * np.sin(angles)
    assert around_ellipse(5, 7, x_radius, y_radius, degrees) == rotated(rim)


NAMES = st.sampled_from(["no", "7", "a: b", "<b>&amp;", "# c", "'", "猫"]) | st.text(
    st.characters(exclude_categories=["C"]), min_size=1, max_size=5
).map(tidy).filter(bool)
CORNER, SIDE = st.floats(0, 50), st.floats(3, 50)
BOXES = st.builds(lambda x, y, width, height: (x, y, x + width, y + height), CORNER, CORNER, SIDE, SIDE)
OBJECTS = st.lists(st.builds(Label, NAMES, BOXES, st.booleans(), st.booleans()), max_size=3)


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(reuses_folder, max_examples=20)
@given(st.lists(st.tuples(st.sampled_from(["train", "val", "test"]), OBJECTS), min_size=1, max_size=4))
def test_what_is_written_picture_by_picture_is_read_back(layout, pictures):
    shutil.rmtree("d", ignore_errors=True)
    write, folder = LAYOUTS[layout]
    for number, (split, objects) in enumerate(pictures):
        Path("d", folder.format(split)).mkdir(parents=True, exist_ok=True)
        Image.new("L", (200, 100)).save(Path("d", folder.format(split), f"{number}.png"))
        for labels in (objects, []):  # the second time changes nothing
            write(Path("d"), split, [Labelled(f"{number}.png", (200, 100), labels)], ["first"])
    splits = Splits(Path("d"))
    dataset = splits.read("all")
    assert not dataset.problems
    assert len(dataset.samples) == len(pictures)
    for sample in dataset.samples:
        split, objects = pictures[int(sample.path.stem)]
        assert sample.path.resolve() in splits.pictures(split)
        assert [dataset.classes[number] for number in sample.class_ids] == [item.name for item in objects]
        assert sample.boxes == pytest.approx(np.reshape([item.box for item in objects], (-1, 4)), abs=0.011)
        if layout != "yolo":
            assert sample.crowd.tolist() == [item.crowd for item in objects]
            assert sample.difficult.tolist() == [item.difficult or item.crowd for item in objects]
