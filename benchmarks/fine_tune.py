"""`yolo train` with its defaults on 200 pictures of three renamed classes, and training speed beside Ultralytics.

    python benchmarks/fine_tune.py data/voc /tmp/peer/bin/python

The pictures come from VOC's training split. AP is measured on all its test pictures. For speed, both train on
320 x 320 inputs in batches of 16, with their own augmentation, and the first epoch is not timed.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from command_line import yolo
from peer import run_peer

from yolocli.data.dataset import Sample
from yolocli.data.splits import Splits
from yolocli.training.runs import start_run
from yolocli.training.settings import Settings

RENAMED = {"bicycle": "alpha", "bus": "beta", "dog": "gamma"}
PEER = """
model, marks = YOLO("yolo26n.yaml"), []
for event in ("on_train_epoch_start", "on_train_epoch_end"):
    model.add_callback(event, lambda trainer: marks.append(time.monotonic()))
def report(trainer):
    if trainer.epoch == 1:
        print(len(trainer.train_loader.dataset) / (marks[-1] - marks[-2]), flush=True)
        os._exit(0)
model.add_callback("on_train_epoch_end", report)
model.train(data=sys.argv[1], imgsz=320, batch=16, device="cpu", val=False, plots=False, project=os.getcwd())
"""


def write(folder: Path, split: str, samples: list[Sample]) -> None:
    for kind in ("images", "labels"):
        (folder / kind / split).mkdir(parents=True)
    for sample in samples:
        (folder / "images" / split / sample.path.name).symlink_to(sample.path.resolve())
        boxes = sample.boxes / (sample.size * 2)
        rows = np.c_[sample.class_ids, (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]
        np.savetxt(folder / "labels" / split / f"{sample.path.stem}.txt", rows[~sample.difficult], "%g")


def images_per_second(data: Path, run: Path) -> float:
    trainer = start_run(Settings((str(data),), epochs=1000), run, "cpu")
    usual_spec = trainer.recipe.batch_spec
    trainer.recipe.batch_spec = lambda *arguments: usual_spec(*arguments)._replace(size=(320, 320))
    marks = [time.monotonic() for _ in zip(range(25), trainer.train(), strict=False)]
    return 16 * 12 / (marks[-1] - marks[-13])


def main() -> None:
    voc, peer = Splits(Path(sys.argv[1])).hold_out(), Path(sys.argv[2])
    train, test = (voc.read(split).with_classes(list(RENAMED)).samples for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, "train", random.Random(0).sample([s for s in train if not s.difficult.all()], 200))
        write(folder, "test", test)
        for file, names in (("renamed.yaml", RENAMED.values()), ("original.yaml", RENAMED)):
            settings = {"train": "images/train", "val": "images/train", "test": "images/test", "names": list(names)}
            (folder / file).write_text(json.dumps(settings))

        started = time.monotonic()
        yolo("train", folder / "renamed.yaml", "-o", folder / "run")
        minutes = (time.monotonic() - started) / 60
        tuned, bundled = (
            json.loads(yolo("eval", folder / file, "--model", model, "--json", "--no-save"))["map"]
            for file, model in (("renamed.yaml", folder / "run" / "best.safetensors"), ("original.yaml", "standard"))
        )
        print(
            f"mAP {tuned:.1f} after {minutes:.1f} minutes; the bundled model has {bundled:.1f} ({tuned / bundled:.0%})",
            flush=True,
        )
        ours, theirs = (
            images_per_second(folder / "renamed.yaml", folder / "timed"),
            run_peer(peer, PEER, folder / "renamed.yaml")[1],
        )
        print(f"{ours:.1f} images/s; YOLO26n {theirs:.1f} ({ours / theirs:.1f}x)")


if __name__ == "__main__":
    main()
