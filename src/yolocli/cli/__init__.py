"""The `yolo` command. Each command's module parses, calls the library and prints.

Command modules import the library inside their functions, so that `--help` is quick.
"""

import logging
import os
import re
import sys
import warnings
from typing import Annotated

import typer

from yolocli.base.errors import YoloError
from yolocli.base.version import __version__
from yolocli.cli.bench import bench
from yolocli.cli.console import ConsoleHandler
from yolocli.cli.count import count
from yolocli.cli.detect import detect
from yolocli.cli.evaluate import evaluate
from yolocli.cli.export import export
from yolocli.cli.find import find
from yolocli.cli.label import label
from yolocli.cli.models import models
from yolocli.cli.train import train
from yolocli.cli.watch import watch
from yolocli.cli.webcam import webcam

log = logging.getLogger("yolocli")

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(detect)
app.command()(webcam)
app.command()(count)
app.command()(find)
app.command()(watch)
app.command()(label)
app.command()(train)
app.command("eval")(evaluate)
app.command()(bench)
app.command()(models)
app.command()(export)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find objects in video in real time.

    \b
    yolo detect --sample --fast
    yolo detect video.mp4 -o boxes.mp4
    yolo webcam
    """
    if version or not context.invoked_subcommand:
        print(f"yolocli {__version__}" if version else context.get_help())
        raise typer.Exit


def refuse_other_syntax(arguments: list[str]) -> None:
    """Ultralytics' program is called `yolo` too."""
    if arguments[:1] in (["predict"], ["track"], ["val"]) or any(
        re.match("(source|model|data)=", a) and not os.path.lexists(a) for a in arguments
    ):
        raise YoloError(
            "That is Ultralytics' syntax, and this is yolocli. Use `yolo detect SOURCE --model MODEL`, or see --help."
        )


def main() -> None:
    log.addHandler(ConsoleHandler())
    log.setLevel(logging.INFO)
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # we say what went wrong ourselves
    # By default torch's threads spin a hundred times as long, which makes training crawl beside any other busy program.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # as standard error does
    warnings.filterwarnings("ignore", module="PIL")
    try:
        refuse_other_syntax(sys.argv[1:])
        sys.exit(app(prog_name="yolo", standalone_mode=False))
    except typer.TyperException as error:  # printed by us, because it may quote a URL with its password
        message = error.format_message().replace(": Value error, ", ": ")  # which pydantic adds for Typer
        log.error("%s See --help.", re.sub(r"(?<![.?])$", ".", message))
        sys.exit(2)
    except (YoloError, OSError) as error:
        log.error("%s", error)
        sys.exit(1)
