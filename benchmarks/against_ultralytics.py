"""Speed on the CPU beside Ultralytics' YOLO26n, with default settings, taking turns. See peer.py for the set-up.

    python benchmarks/against_ultralytics.py /tmp/peer/bin/python people.mp4 bird-720p.mp4 PICTURES/ one.jpg

A video is saved, and of a folder 1,000 pictures are read and none saved. For these, our whole command is set
against the peer's loop alone. For one picture, both are whole commands. --yolox adds YOLOX-Nano, as a name or a file.
Models are prepared and calibrated before they are timed, except in the rows that say "first run".
"""

import argparse
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

from clips import count_frames
from peer import Cost, by_turns, our_cost, peer_cost, run, run_peer

from yolocli.media.pictures import is_picture
from yolocli.models.catalog import BUNDLED, CATALOG, YOLOX

SIZE = (384, 640)  # what the peer makes of 16:9 by default; its exports need one size
EXPORT = f"""
os.chdir(sys.argv[1])
YOLO("yolo26n.yaml").save("yolo26n.pt")
YOLO("yolo26n.pt").export(format="onnx", imgsz={SIZE})
# Its own export to OpenVINO calls torch.jit.trace, which torch 2.16 lacks. So its folder is made from the ONNX file.
import onnx, openvino, yaml
openvino.save_model(openvino.convert_model("yolo26n.onnx"), "yolo26n_openvino_model/yolo26n.xml", False)
metadata = {{entry.key: entry.value for entry in onnx.load("yolo26n.onnx").metadata_props}}
with open("yolo26n_openvino_model/metadata.yaml", "w") as file:
    yaml.safe_dump(metadata, file)
print(0)
"""
PICTURES = 1000
PEER = "YOLO26n"
ACCURACY = {name: CATALOG[name].accuracy for name in BUNDLED}
ACCURACY["yolox-nano"] = f"{YOLOX['yolox-nano'].accuracy} 0.5:0.95, as published"
PEER_ACCURACY = "40.9 COCO 0.5:0.95, as published: more accurate than ours"
INT8, INT8_FIRST = "the same in int8", "the same, first run"
ACCURACY |= dict.fromkeys((INT8, INT8_FIRST), "YOLO26n's, less what int8 loses: see docs/engines.md")


def detect(*arguments: object) -> Cost:
    return our_cost("detect", "--device", "cpu", *arguments)


def first_run(*arguments: object) -> Cost:
    """With an empty cache."""
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, YOLO_CACHE=cache):
        return detect(*arguments)


def contenders(source: Path, peer: Path, folder: Path, models: dict[str, str]) -> tuple[int, dict[str, partial[Cost]]]:
    """The number of frames, and for each contender what gives its cost."""
    if source.is_dir():
        pictures = Path(tempfile.mkdtemp(dir=folder))
        chosen = sorted(filter(is_picture, source.iterdir()))[:PICTURES]
        for path in chosen:
            shutil.copy(path, pictures)
        ours = {name: partial(detect, pictures, "--model", model, "--no-save") for name, model in models.items()}
        return len(chosen), {PEER: partial(peer_cost, peer, pictures), **ours}
    ours = {name: partial(detect, source, "--model", model) for name, model in models.items()}
    if is_picture(source):
        command = (peer.absolute().with_name("yolo"), "predict", f"model={folder / 'yolo26n.pt'}", f"source={source}")
        return 1, {PEER: partial(lambda: run(*command, "device=cpu", "project=.")[0]), **ours}
    in_int8 = (source, "--model", folder / "yolo26n.onnx", "--precision", "int8")
    detect(*in_int8, "--end", 0.1)  # calibrates
    return count_frames(source), {
        PEER: partial(peer_cost, peer, source, save=True),
        "its OpenVINO export": partial(
            peer_cost, peer, source, folder / "yolo26n_openvino_model", save=True, imgsz=SIZE
        ),
        "its ONNX export, run by us": partial(detect, source, "--model", folder / "yolo26n.onnx"),
        INT8: partial(detect, *in_int8),
        INT8_FIRST: partial(first_run, *in_int8),
        **ours,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", type=Path, help="a Python that has ultralytics")
    parser.add_argument("sources", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--yolox", metavar="NAME|FILE", help="yolox-nano, which is downloaded, or an export of it")
    arguments = parser.parse_args()
    models = {name: name for name in BUNDLED}
    if yolox := arguments.yolox:
        models["yolox-nano"] = yolox if yolox in YOLOX else str(Path(yolox).resolve())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_peer(arguments.peer, EXPORT, folder)
        for model in (*models.values(), folder / "yolo26n.onnx"):
            detect("--sample", "--end", 0.1, "--model", model)  # fills the cache
        for source in arguments.sources:
            frames, timers = contenders(source, arguments.peer, folder, models)
            costs = by_turns(arguments.rounds, timers)
            print(f"{source.name}, {frames} frames")
            for who, (seconds, megabytes, *_) in costs.items():
                speed = f"{seconds:6.2f} s {frames / seconds:6.1f} FPS {costs[PEER].seconds / seconds:5.2f}x"
                print(f"  {who:27} {speed} {megabytes:5.1f} MB  mAP {ACCURACY.get(who, PEER_ACCURACY)}", flush=True)
    firsts = by_turns(arguments.rounds, {name: partial(first_run, "--sample", "--model", name) for name in BUNDLED})
    for name, cost in firsts.items():
        print(f"The first run of {name}, on the sample clip, saved: {cost.seconds:.2f} s")
    print(f"--help: {by_turns(9, {'': partial(our_cost, '--help')})[''].seconds:.2f} s")


if __name__ == "__main__":
    main()
