"""Running us and Ultralytics by turns. The peer runs offline, from its own virtual environment:

python -m venv /tmp/peer && /tmp/peer/bin/pip install ultralytics onnx onnxslim openvino
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

IMPORTS = "import os, sys, time\nfrom ultralytics import YOLO\n"
OFFLINE = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "CI": "true"}  # the last quiets OpenVINO's telemetry
PREDICT = """
model, options = YOLO(sys.argv[1], task="detect"), {"verbose": False, "device": "cpu"} | eval(sys.argv[3])
model.predict(__import__("numpy").zeros((432, 768, 3), "uint8"), **options | {"save": False})
started = time.monotonic()
for _ in model.predict(sys.argv[2], stream=True, project=os.getcwd(), **options):
    pass
print(time.monotonic() - started)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # of the files that were saved
    peak_megabytes: float = 0  # of resident memory, or this process's own if that is more
    cpu_seconds: float = 0


def run(*command: object) -> tuple[Cost, str]:
    """From start to exit, with the output."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        env, started = os.environ | OFFLINE | {"YOLO_CONFIG_DIR": folder}, time.monotonic()
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # or a checkout is compiled at each start, unlike an installed package
        options = {"cwd": folder, "env": env, "text": True, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(list(map(str, command)), **options) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        if status:
            errors.seek(0)
            sys.exit(output + errors.read())
        saved = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        return Cost(seconds, saved / 1e6, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime), output


def run_peer(python: Path, program: str, *arguments: object) -> tuple[Cost, float]:
    """With the number that `program` prints last."""
    cost, output = run(python.absolute(), "-c", IMPORTS + program, *arguments)
    return cost, float(output.split()[-1])


def peer_cost(python: Path, source: Path, model: object = "yolo26n.yaml", **options: object) -> Cost:
    """Its prediction loop alone, after start-up and a first picture. Its weights are random, so it draws no boxes."""
    cost, seconds = run_peer(python, PREDICT, model, source, options)
    return cost._replace(seconds=seconds)


def our_cost(*arguments: object) -> Cost:
    """The whole command, from start to exit."""
    return run(sys.executable, "-m", "yolocli", *arguments)[0]


def by_turns[Figure](rounds: int, contenders: dict[str, Callable[[], Figure]]) -> dict[str, Figure]:
    """The median of each."""
    results = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: median_low(result[name] for result in results) for name in contenders}
