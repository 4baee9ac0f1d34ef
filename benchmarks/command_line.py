"""Running `yolo`, and passing a benchmark's options on to it."""

import subprocess
import sys


def yolo(command: str, *arguments: object, device: str = "cpu", quiet: bool = True) -> str:
    """Gives the standard output if `quiet`, and otherwise shows it."""
    words = [sys.executable, "-m", "yolocli", command, "--device", device, *map(str, arguments)]
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE if quiet else None).stdout or ""


def split_arguments() -> tuple[list[str], list[str]]:
    """The benchmark's own, and those after `--`."""
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    return sys.argv[1:end], sys.argv[end + 1 :]
