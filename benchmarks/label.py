"""A student that `yolo label --find` and `yolo train` make, against its teacher, on heads, hands and feet.

    python benchmarks/label.py data/voc video.mp4 /tmp/work [--steps label,teacher,train,student,speed] -- --epochs 20

No bundled model has these classes. VOC's training pictures of people stand in for a user's footage, and none of their
boxes is learnt. Both models are scored on VOC's `part` boxes, which people drew: in its test pictures, or with
`--split val` in 80 training pictures that the student does not see. What follows `--` goes to `yolo train`.

Each step keeps its result in the work folder, and one that was stopped goes on.
"""

import argparse
import itertools
import json
import random
import time
from pathlib import Path
from statistics import fmean

from command_line import split_arguments, yolo
from few_shot import PARTS, parts

from yolocli import Detector
from yolocli.data.dataset import Dataset
from yolocli.data.splits import Splits
from yolocli.evaluation.coco import coco_ap
from yolocli.evaluation.run import EVAL_CONF, detect_all
from yolocli.evaluation.voc import voc_ap
from yolocli.models.catalog import OPEN_VOCABULARY

STEPS = "label,teacher,train,student,speed"
VAL = 80  # pictures
CONF = 0.07  # the teacher's threshold with the best F1 score on those

Scores = dict[str, dict[str, float]]  # by measure and class


def footage(voc: Path) -> list[Path]:
    """First the pictures that are like the scored ones, then the others in which a person has half the height."""
    marked = [sample.path for sample in parts(Splits(voc), "train").samples]
    people = Splits(voc).read("train").with_classes(["person"]).samples
    others = [s.path for s in people if (s.boxes[:, 3] - s.boxes[:, 1] > s.size[1] / 2).any() and s.path not in marked]
    random.Random(0).shuffle(others)
    return marked[VAL:] + others


def human_labels(voc: Path, split: str) -> Dataset:
    return parts(Splits(voc), "test") if split == "test" else Dataset(PARTS, parts(Splits(voc), "train").samples[:VAL])


def accuracy(model: str | Path, truth: Dataset, device: str, imgsz: int | None = None) -> Scores:
    detector = Detector(model, classes=PARTS, conf=EVAL_CONF, device=device, imgsz=imgsz)
    truth = truth.with_classes(detector.classes)
    results = detect_all(detector, truth)
    return {"AP50": voc_ap(truth, results, eleven_points=False).ap, "AP": coco_ap(truth, results).ap}


def frames_per_second(model: str | Path, video: Path, frames: int, imgsz: int | None = None) -> float:
    """On the CPU, once the first frames have filled the pipeline."""
    results = Detector(model, classes=PARTS, device="cpu", imgsz=imgsz).stream(video)
    marks = [time.monotonic() for _ in itertools.islice(results, frames)]
    results.close()
    marks = marks[len(marks) // 5 :]
    return (len(marks) - 1) / (marks[-1] - marks[0])


def report(teacher: Scores, student: Scores) -> None:
    for measure in teacher:
        rows = {name: (student[measure][name], teacher[measure][name]) for name in PARTS}
        rows["mean"] = fmean(student[measure].values()), fmean(teacher[measure].values())
        for name, (ours, theirs) in rows.items():
            print(f"{measure} {name}: student {ours:.1f}, teacher {theirs:.1f} ({ours / theirs:.0%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("voc", "video", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--steps", default=STEPS)
    parser.add_argument("--pictures", type=int, help="To label. Default: all.")
    parser.add_argument("--imgsz", type=int, help="At which the student is scored and timed. Default: its own.")
    parser.add_argument("--device", default="cpu", help="For all but the speed.")
    own, training_options = split_arguments()
    given = parser.parse_args(own)
    steps = given.steps.split(",")
    data, run, scores = given.work / "data", given.work / "run", given.work / f"teacher-{given.split}.json"
    student, truth = run / "best.safetensors", human_labels(given.voc, given.split)
    given.work.mkdir(parents=True, exist_ok=True)

    if "label" in steps:
        pictures = footage(given.voc)[: given.pictures]
        options = ["--find", ",".join(PARTS), "--conf", CONF]
        yolo("label", *pictures, "-o", data, *options, device=given.device, quiet=False)
    if "teacher" in steps and not scores.exists():
        scores.write_text(json.dumps(accuracy(OPEN_VOCABULARY, truth, given.device)))
    if "train" in steps:
        options = ["--resume"] if run.exists() else training_options
        yolo("train", data, "-o", run, *options, device=given.device, quiet=False)
    if "student" in steps:
        print(f"{len(truth.samples)} {given.split} pictures, with {dict(truth.counts())}")
        report(json.loads(scores.read_text()), accuracy(student, truth, given.device, given.imgsz))
    if "speed" in steps:
        theirs = frames_per_second(OPEN_VOCABULARY, given.video, 40)
        ours = frames_per_second(student, given.video, 1000, given.imgsz)
        print(f"FPS: student {ours:.1f}, teacher {theirs:.2f} ({ours / theirs:.0f} times)")


if __name__ == "__main__":
    main()
