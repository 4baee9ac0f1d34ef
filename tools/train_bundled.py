"""Train `standard` and `fast` on COCO's 80 classes, and say whether each may replace the bundled model.

    python tools/train_bundled.py data/coco data/voc --extra data/more -o runs/bundled

A DINOv2 teacher is trained first. Both students then learn from it side by side, from their original starts: the
bundled weights may have seen COCO's test pictures. The plan is for 20 minutes of one H100, where it has not yet run
to its end.

Run the same command again to go on after a stop: finished stages are skipped, and unfinished ones resumed. The two
pretrained backbones are downloaded only if the Hugging Face cache (HF_HUB_CACHE) lacks them.

The exit code is 0 once both students are scored, whatever the verdict, and 3 if --stop-after came first.
"""

import argparse
import copy
import json
import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from yolocli.base.files import file_digest, write_atomically
from yolocli.geometry.class_names import VOC, voc_spelling
from yolocli.models.catalog import bundled_file
from yolocli.models.formats import weights
from yolocli.training.checkpoint import BEST, LAST
from yolocli.training.transfer import transfer

YOLO = (sys.executable, "-m", "yolocli")
MAX_VOC_LOSS = 1.0
MIN_COCO_AP = {"standard": 25.0, "fast": 13.0}
UNFINISHED = 3  # exit code


class Stage(NamedTuple):
    name: str
    share: float  # of the whole time. The students share theirs, and a fifth is left for starting and scoring.
    backbone: str | None
    imgsz: int
    batch: int
    options: tuple[str, ...] = ()


TEACHER = Stage("teacher", 0.15, "vit_base_patch14_dinov2.lvd142m", 480, 128)
STUDENTS = (
    Stage("standard", 0.65, "mobilenetv3_large_100.ra_in1k", 480, 128, ("--freeze", "0")),
    Stage("fast", 0.65, None, 352, 192, ("--fast", "--scratch", "--lr", "0.004")),
)


def parse_arguments(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("coco", type=Path, help="80 classes: train teaches, val picks the weights, and test is scored")
    parser.add_argument("voc", type=Path, help="PASCAL VOC, whose test split is scored")
    parser.add_argument("--extra", type=Path, action="append", default=[], help="more pictures of the 80 classes")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/bundled"), help="default: %(default)s")
    parser.add_argument("--minutes", type=float, default=20, help="the time to plan for (default: %(default)s)")
    parser.add_argument("--stop-after", type=float, default=math.inf, metavar="SECONDS", help="save and stop then")
    parser.add_argument("--device", default="cuda", help="for training; scoring is on the CPU (default: %(default)s)")
    parser.add_argument("--imgsz", type=int, help="for all stages, to try the script out")
    parser.add_argument("--batch", type=int, help="likewise")
    arguments = parser.parse_args(words)
    for path in (arguments.coco, arguments.voc, *arguments.extra):
        if not path.exists():
            parser.error(f"There is no data set at {path}. Check the path.")
    return arguments


def result_of(stage: Stage, output: Path) -> Path:
    """A stage is finished when this file exists. Its run's folder is no longer needed then."""
    return output / f"{stage.name}.safetensors"


def has_checkpoint(stage: Stage, output: Path) -> bool:
    return (output / stage.name / LAST).exists()


def fetch_backbone(name: str) -> None:
    """Into the cache, where timm finds it without the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, file = f"timm/{name}", "model.safetensors"
    if not isinstance(try_to_load_from_cache(repository, file), str):
        try:
            hf_hub_download(repository, file)
        except OSError as error:
            sys.exit(f"Cannot download {repository}: {error}\nSet HF_HUB_CACHE to a cache that holds it.")


def train_command(stage: Stage, arguments: argparse.Namespace) -> list[str]:
    command = [*YOLO, "train", arguments.coco, *stage.options, "-o", arguments.output / stage.name]
    command += ["--time", f"{stage.share * arguments.minutes * 60:.1f}", "--device", arguments.device]
    command += ["--imgsz", arguments.imgsz or stage.imgsz, "--batch", arguments.batch or stage.batch]
    for extra in arguments.extra:
        command += ["--extra", extra]
    if stage.backbone:
        command += ["--backbone", stage.backbone]
    if stage != TEACHER:
        command += ["--teacher", result_of(TEACHER, arguments.output)]
    if has_checkpoint(stage, arguments.output):
        command.append("--resume")
    return list(map(str, command))


def save_result(stage: Stage, output: Path) -> None:
    """The run's best weights. VOC's classes come first, in its order and spelling, so users' results do not change."""
    best = output / stage.name / BEST
    info, trained = weights.read_info(best), weights.load_network(best)
    names = list(map(voc_spelling, info.classes))
    classes = [name for name in VOC if name in names] + [name for name in names if name not in VOC]
    network = copy.deepcopy(trained)
    transfer(trained, network, dict(enumerate(map(names.index, classes))))
    weights.save(result_of(stage, output), replace(info, classes=tuple(classes)), {"model": weights.compact(network)})


def stop_if_late(deadline: float) -> None:
    if time.monotonic() >= deadline:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(UNFINISHED)


def train(stages: tuple[Stage, ...], arguments: argparse.Namespace, deadline: float) -> None:
    """Those that are unfinished, side by side."""
    unfinished = [stage for stage in stages if not result_of(stage, arguments.output).exists()]
    if not unfinished:
        return
    stop_if_late(deadline)
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    processes = {stage: subprocess.Popen(train_command(stage, arguments), env=offline) for stage in unfinished}
    with suppress(KeyboardInterrupt):  # Ctrl-C reaches the runs too
        while time.monotonic() < deadline and any(process.poll() is None for process in processes.values()):
            time.sleep(0.2)
        for process in processes.values():
            process.terminate()  # a run that is still going saves its checkpoint
    for stage, process in processes.items():
        if process.wait() == 0:
            save_result(stage, arguments.output)
    if stopped := [stage.name for stage, process in processes.items() if process.returncode]:
        stop_if_late(deadline)
        sys.exit(f"The training of {' and '.join(stopped)} did not finish. Run the same command again to go on.")


def score(model: Path, data: Path, rule: str, output: Path, deadline: float) -> float:
    """As users run the model on a CPU. The report is kept under the weights' digest, so it is made once."""
    report = output / "scores" / f"{model.stem}-{file_digest(model)[:12]}-{rule}.json"
    if not report.exists():
        stop_if_late(deadline)
        options = ["--model", str(model), "--split", "test", "--rule", rule, "--device", "cpu", "--json", "--no-save"]
        evaluation = subprocess.run([*YOLO, "eval", str(data), *options], stdout=subprocess.PIPE)
        if evaluation.returncode:
            sys.exit(f"Scoring {model} on {data} failed.")
        report.parent.mkdir(exist_ok=True)
        write_atomically(report, evaluation.stdout)
    return json.loads(report.read_text())["map"]


def verdict(name: str, coco: float, voc: float, bundled_voc: float) -> str:
    faults = []
    if coco < MIN_COCO_AP[name]:
        faults.append(f"it is under {MIN_COCO_AP[name]:g} AP on COCO")
    if voc < bundled_voc - MAX_VOC_LOSS:
        faults.append(f"it loses more than {MAX_VOC_LOSS:g} point on VOC")
    decision = f"Keep the bundled model: {' and '.join(faults)}." if faults else "It may replace the bundled model."
    return f"{name}: {coco:.2f} AP on COCO, {voc:.2f} mAP on VOC (bundled: {bundled_voc:.2f}). {decision}"


def main(arguments: argparse.Namespace) -> None:
    output, deadline = arguments.output, time.monotonic() + arguments.stop_after
    for stage in (TEACHER, *STUDENTS):
        if stage.backbone and not result_of(stage, output).exists() and not has_checkpoint(stage, output):
            fetch_backbone(stage.backbone)
    train((TEACHER,), arguments, deadline)
    train(STUDENTS, arguments, deadline)
    verdicts = []
    for stage in STUDENTS:
        student = result_of(stage, output)
        coco = score(student, arguments.coco, "coco", output, deadline)
        voc = score(student, arguments.voc, "voc07", output, deadline)
        bundled_voc = score(bundled_file(stage.name), arguments.voc, "voc07", output, deadline)
        verdicts.append(f"{verdict(stage.name, coco, voc, bundled_voc)} The file is {student}.")
    print(*verdicts, sep="\n")


if __name__ == "__main__":
    main(parse_arguments())
