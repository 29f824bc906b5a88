"""Progress on standard error. It is silent unless a command turns it on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Element = TypeVar("Element")

_display: Progress | None = None


@contextmanager
def shown() -> Iterator[None]:
    """Bars on a terminal; elsewhere, one line for each finished step."""
    from rich import progress as bars
    from rich.console import Console

    global _display
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as _display:
        try:
            yield
        finally:
            _display = None


@contextmanager
def step(label: str) -> Iterator[None]:
    if (display := _display) is None:
        yield
        return
    bar, started = display.add_task(label, total=None), display.get_time()
    try:
        yield
        display.console.print(f"{display.get_time() - started:6.1f} s  {label}", style="dim")
    finally:
        display.remove_task(bar)


def track(elements: Sequence[Element], label: str) -> Iterator[Element]:
    if (display := _display) is None:
        yield from elements
        return
    bar = display.add_task(label, total=len(elements))
    try:
        yield from display.track(elements, task_id=bar)
    finally:
        display.remove_task(bar)
