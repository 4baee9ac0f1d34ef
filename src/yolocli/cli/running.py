"""What the commands that run a job share: finding their sources, the progress display, the summary, the exit code."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from time import monotonic
from typing import Protocol

from rich.console import RenderableType
from rich.live import Live
from typer import Exit

from yolocli.base.clock import playing_time
from yolocli.cli.console import console, print_facts
from yolocli.cli.monitor import Monitor
from yolocli.cli.options import describe
from yolocli.cli.signals import Interruption
from yolocli.jobs.inputs import Input, expand
from yolocli.jobs.job import Job
from yolocli.jobs.videos import only_videos

log = logging.getLogger("yolocli")


class Display(Protocol):
    def __rich__(self) -> RenderableType: ...

    def log_now_and_then(self) -> None:
        """It is called often where there is no terminal."""


def find_inputs(arguments: Sequence[str], *results: Path) -> tuple[list[Input], bool]:
    """The inputs, and whether every argument gave some. If none did, the command ends."""
    inputs, problems = expand(arguments, *results)
    for problem in problems:
        log.error("%s", problem)
    if not inputs:
        raise Exit(1)
    return inputs, not problems


def video_sources(arguments: Sequence[str], results: Path) -> tuple[list[str | int], bool]:
    inputs, all_found = find_inputs(arguments, results)
    return only_videos(inputs), all_found


def run_job(job: Job, quiet: bool = False, display: Display | None = None) -> int:
    """Under a progress display, unless `quiet`. Gives the signal that stopped it, or 0."""
    monitor = display or Monitor(job.tally, job.skims)

    def interrupted() -> int:
        if not console.is_terminal:
            monitor.log_now_and_then()
        return interruption.signal

    job.interrupted = interrupted
    shown = console.is_terminal and not quiet
    live = Live(monitor, console=console, transient=True, redirect_stdout=False) if shown else nullcontext()
    with Interruption() as interruption, live:
        job.run()
    return interruption.signal


def print_summary(job: Job, more: dict[str, str]) -> None:
    tally = job.tally
    seconds = (tally.finished or monotonic()) - tally.started
    facts = describe(job.detector)
    if job.skims:
        speed = f"{tally.video_seconds / seconds:,.1f} times real time"
        facts["Video"] = f"{playing_time(tally.video_seconds)} in {seconds:.1f} s, {speed}"
    else:
        facts["Frames"] = f"{tally.frames:,} in {seconds:.1f} s, {tally.frames / seconds:.1f} FPS"
    if tally.latencies:
        facts["Frames"] += f"; {tally.dropped:,} dropped to keep up"
        facts["Latency"] = (
            f"{tally.latency_percentile(50)} ms median, {tally.latency_percentile(95)} ms at the 95th percentile"
        )
    facts |= more
    if tally.failures and tally.sources > 1:
        facts["Failed"] = f"{tally.failures:,} of the sources, as reported above"
    if tally.small_objects and (advice := tally.small_objects.advice()):
        facts["Hint"] = advice
    print_facts(facts)


def conclude(job: Job, signal: int, all_found: bool = True, can_continue: bool = False) -> None:
    if job.stopped_early:
        rest = " --skip-existing goes on with the rest." if can_continue and job.tally.sources > 1 else ""
        written = " What was written is complete up to here." if job.tally.frames else ""
        console.print(f"Stopped early.{written}{rest}")
        if signal:
            raise Exit(128 + signal)
    if job.tally.failures or not all_found:
        raise Exit(1)
