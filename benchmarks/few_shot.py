"""`yolo train --time 60` on 60 pictures of classes that the bundled models lack, scored at the saved threshold.

    python benchmarks/few_shot.py data/voc data/coco head giraffe "stop sign" banana,apple,orange -- --fast

Each argument after the data sets is one run, on one class or several. What follows `--` goes to `yolo train`.

head, hand and foot are VOC's parts of people. They are learnt from trainval and scored on test, with the pictures in
which every person has parts marked. Other classes are COCO's: learnt from 60 of its training pictures that show them,
and scored on up to 150 others.
"""

import argparse
import json
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from command_line import split_arguments, yolo
from fine_tune import write

from yolocli.data.dataset import Dataset, Sample
from yolocli.data.formats.parsing import read_xml
from yolocli.data.formats.voc import read_box
from yolocli.data.splits import Splits

PARTS = ("head", "hand", "foot")
LEARNT, SCORED = 60, 150  # pictures


def showing(dataset: Dataset, classes: list[str]) -> list[Sample]:
    """The pictures with any of these classes, in a random order."""
    samples = [sample for sample in dataset.with_classes(classes).samples if len(sample.boxes)]
    random.Random(0).shuffle(samples)
    return samples


def parts(voc: Splits, split: str) -> Dataset:
    labels = {
        entry.picture: read_xml(entry.file).findall("object[name='person']") for entry in voc.parts[split] if entry.file
    }
    marked = {picture for picture, people in labels.items() if people and all(p.findall("part") for p in people)}
    voc.parts[split] = [entry for entry in voc.parts[split] if entry.picture in marked]
    samples = []
    for sample in voc.read(split).samples:
        found = [part for person in labels[sample.path] for part in person.findall("part")]
        class_ids = np.array([PARTS.index(part.findtext("name", "")) for part in found])
        boxes, never = np.array([read_box(part) for part in found]), np.zeros(len(found), bool)
        samples.append(replace(sample, boxes=boxes, class_ids=class_ids, difficult=never, crowd=never))
    return Dataset(PARTS, samples)


def pictures(voc: Path, coco: Path, classes: list[str]) -> tuple[list[Sample], list[Sample]]:
    """To learn from, and to score on."""
    if classes[0] in PARTS:
        splits = Splits(voc)
        return showing(parts(splits, "train"), classes)[:LEARNT], showing(parts(splits, "test"), classes)
    splits = Splits(coco)
    # In VOC's pictures, COCO's other classes are model-labelled.
    splits.parts["train"] = [entry for entry in splits.parts["train"] if not entry.picture.name.startswith("voc-")]
    samples = showing(splits.read("train"), classes)
    return samples[:LEARNT], samples[LEARNT : LEARNT + SCORED]


def run(classes: list[str], train: list[Sample], test: list[Sample], options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, "train", train)
        write(folder, "test", test)
        data = folder / "data.yaml"
        data.write_text(json.dumps({"train": "images/train", "test": "images/test", "names": classes}))
        yolo("train", data, "--time", 60, "-o", folder / "run", *options)
        result = json.loads(yolo("eval", data, "--model", folder / "run" / "best.safetensors", "--json", "--no-save"))
    for name, count in result["counts"].items():
        true, false, objects = count["true"], count["false"], count["objects"]
        print(
            f"{name}: precision {true / max(true + false, 1):.2f}, recall {true / objects:.2f} "
            f"at {result['conf']:g}, AP {result['ap'][name]:.1f}; {objects} objects in {len(test)} pictures",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voc", type=Path)
    parser.add_argument("coco", type=Path)
    parser.add_argument("runs", nargs="+", type=lambda text: text.split(","), metavar="CLASS[,CLASS]")
    own, training_options = split_arguments()
    arguments = parser.parse_args(own)
    for classes in arguments.runs:
        run(classes, *pictures(arguments.voc, arguments.coco, classes), training_options)


if __name__ == "__main__":
    main()
