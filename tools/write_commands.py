"""Write docs/commands.md from `--help`. A test fails when the page is stale."""

from pathlib import Path

from typer import Context
from typer.main import get_command

from yolocli.cli import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
INTRODUCTION = """# Commands

`yolo`, `yolocli` and `python -m yolocli` are one program. Results go to standard output and all else to standard
error. A `TIME` is written `90`, `1:30`, `1m30s` or `2d`.

| Exit code | Meaning |
|---|---|
| 0 | Done. A live run that you end is done, unless it is a `watch` that never got a picture. |
| 1 | An error, or in a batch at least one source with an error |
| 2 | An unknown option, or a value that is missing or of the wrong type |
| 130, 143 | Stopped early by Ctrl-C or SIGTERM |
"""


def render() -> str:
    sections = [INTRODUCTION]
    for name, command in get_command(app).commands.items():
        text = command.get_help(Context(command, info_name=f"yolo {name}", terminal_width=110))
        sections.append(f"## yolo {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(render())
