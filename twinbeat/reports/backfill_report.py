"""A backfill in words: its totals, and the days on which something happened."""

from collections.abc import Iterator, Sequence

from twinbeat.reports.blocks import Block, Heading, Paragraph, Table, counted, listing
from twinbeat.warehouse.backfill import DayReport, WindowReport


def verdict(window: WindowReport, days: Sequence[DayReport]) -> str:
    """`days` may be fewer than the window has, if the run stopped early."""
    refused = [
        counted(count, noun)
        for noun, count in (
            ("day", sum(bool(day.refused) for day in days)),
            ("file", len(window.refused_files)),
        )
        if count
    ]
    sentences = [
        "This was a dry run, so nothing was changed." * window.dry_run,
        _outcome(window, days),
        f"Refused and left as stored: {listing(refused)}." * bool(refused),
    ]
    return " ".join(filter(None, sentences))


def describe(window: WindowReport, days: Sequence[DayReport]) -> Iterator[Block]:
    yield Heading(f"Backfill of {_span(window)}" + ", dry run" * window.dry_run)
    added, removed = ("to add", "to remove") if window.dry_run else ("added", "removed")

    def totals(label: str, some: Sequence[DayReport]) -> dict[str, object]:
        return {
            "day": label,
            "rows": sum(day.rows for day in some),
            added: sum(day.added for day in some),
            removed: sum(day.removed for day in some),
            "filtered": sum(day.filtered for day in some) or None,
            "faulty": sum(day.faulty for day in some) or None,
        }

    changed = [day for day in days if day.added or day.removed]
    refused = [day for day in days if day.refused]
    if days:
        # The total leads, because a long table is cut short.
        total = totals(f"total of {counted(len(days), 'day')}", days)
        yield Table.of([total, *(totals(str(day.day), [day]) for day in changed)])
    if unchanged := len(days) - len(changed) - len(refused):
        yield Paragraph(f"Not listed: {counted(unchanged, 'day')} with no change.")
    if refused:
        yield Table.of({"refused day": str(day.day), "reason": day.refused} for day in refused)
    for reason in window.refused_files:
        yield Paragraph(f"Refused {reason}")
    for source in window.untimed_sources:
        yield Paragraph(f"The source {source!r} has no time, so it has no days and is left alone.")
    yield Paragraph(f"Read {counted(window.files, 'file')}. Days are UTC.")


def _outcome(window: WindowReport, days: Sequence[DayReport]) -> str:
    if not window.days:
        advice = "" if window.refused_files else " Check the dates, which are UTC."
        return f"The window {_span(window)} holds no rows, in the files read or stored.{advice}"
    checked = f"{counted(window.days, 'day')} with rows in the window {_span(window)}"
    if len(days) < window.days:
        checked = f"the first {len(days):,} of {checked}"
    changed = sum(bool(day.added or day.removed) for day in days)
    if not changed:
        return f"No change {'would be' if window.dry_run else 'was'} made in {checked}."
    added, removed = sum(day.added for day in days), sum(day.removed for day in days)
    add, remove = ("would add", "remove") if window.dry_run else ("added", "removed")
    return (
        f"The backfill {add} {counted(added, 'event')} and {remove} {removed:,}, "
        f"on {changed:,} of {checked}."
    )


def _span(window: WindowReport) -> str:
    return str(window.start) if window.start == window.end else f"{window.start} to {window.end}"
