"""Running Ultralytics, offline, from its own virtual environment."""

import os
import subprocess
import tempfile

IMPORTS = "import os, sys, time\nfrom ultralytics import YOLO\n"


def run_peer(python: str, program: str, *arguments: object) -> float:
    """The number that `program` prints last."""
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": folder}
        command = [os.path.abspath(python), "-c", IMPORTS + program, *map(str, arguments)]  # noqa: PTH100
        return float(subprocess.check_output(command, cwd=folder, env=env, text=True).split()[-1])
