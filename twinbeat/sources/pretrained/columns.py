"""Encoding a column of the catalogue, each distinct text or image once."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from pydantic import BaseModel

from twinbeat.core import progress
from twinbeat.sources.attributes import DTYPES
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.pretrained.cache import ENTRIES, Cache, cache_home
from twinbeat.sources.pretrained.digests import digest_of, file_digests, file_size
from twinbeat.sources.pretrained.encoders import Encoder, find_encoder

if TYPE_CHECKING:
    from twinbeat.sources.pretrained.networks import ImageNetwork, TextNetwork

BATCH = 32
PART = 512
"""How many are encoded between two writes, and so the most that a kill can waste."""
MAX_IMAGE_BYTES = 64 * 2**20
REMOTE = re.compile(r"//|[A-Za-z][\w+.-]*:")


class EncodingReport(BaseModel, title="Pretrained encoders"):
    """Counts of a column's distinct values, over all versions of the catalogue."""

    column: str
    encoder: str
    with_vector: int
    newly_encoded: int
    missing: int | None = None
    remote: int | None = None
    too_large: int | None = None
    broken: int | None = None
    first_problem: str | None = None


@dataclass(frozen=True)
class EncodedColumn:
    column: str
    cache: Cache
    digests: pl.DataFrame
    """Each `value` that has a vector, with its `digest`."""
    report: EncodingReport
    values: pl.Series
    """One for each version of the catalogue."""

    @property
    def name(self) -> str:
        """Other weights give another name, so a model never mistakes their vectors for its own."""
        return f"{self.column} ({self.cache.identity})"

    def fingerprint(self, rows: int | None = None) -> str:
        """Of the vectors of the first `rows` values, or of all."""
        known = self.digests.filter(pl.col("value").is_in(self.values[:rows].implode()))
        return digest_of((self.name + known.sort("value").write_csv()).encode())

    def vectors(self, values: pl.Series) -> pl.Series:
        """Row for row; null where there is none."""
        known = self.digests.join(self.cache.read("vector"), on="digest")
        found = values.to_frame("value").join(known, on="value", how="left", maintain_order="left")
        return found["vector"].cast(DTYPES["vector"]).alias(self.name)


def encode_column(workspace: BaseWorkspace, column: pl.Series) -> EncodedColumn:
    """Encode what the cache lacks. If that is nothing, no network is loaded."""
    settings = workspace.settings
    column_type = settings.column_types[column.name]
    encoder = find_encoder(workspace, settings.pretrained[column.name])
    cache = Cache(workspace, f"{column_type}-{encoder.identity}")
    # In order of length, so that a batch of texts needs little padding.
    values = sorted(column.drop_nulls().unique(), key=lambda value: (len(value), value))
    read: Callable[[str], bytes] = str.encode
    problems: dict[str, str] = {}
    if column_type == "image":
        digests, problems = _survey_images(workspace, column.name, values)
        read = partial(_read_image, workspace.root)
    else:
        digests = {value: digest_of(value.encode()) for value in values if value.strip()}

    newly_encoded = 0
    if _lacking(cache, digests):
        with cache.writing():
            # Asked again, because the run that held the lock may have done the work.
            if lacking := _lacking(cache, digests):
                network = _load(encoder, column_type)
                for start in progress.track(range(0, len(lacking), PART), column.name):
                    entries = _encode(network, lacking[start : start + PART], read)
                    cache.add(entries)
                    newly_encoded += entries["vector"].count()
                cache.tidy()

    cached = dict(cache.read("problem").iter_rows())
    outcomes = {value: cached.get(digest, "missing") for value, digest in digests.items()}
    problems |= {value: problem for value, problem in outcomes.items() if problem}
    usable = [(value, digest) for value, digest in digests.items() if value not in problems]
    first = next((f"{problem}: {value[:200]}" for value, problem in problems.items()), None)
    report = EncodingReport(
        column=column.name,
        encoder=encoder.name,
        with_vector=len(usable),
        newly_encoded=newly_encoded,
        first_problem=first,
        **Counter(problems.values()),
    )
    table = pl.DataFrame(usable, {"value": pl.String, "digest": pl.String}, orient="row")
    return EncodedColumn(column.name, cache, table, report, column)


def _survey_images(
    workspace: BaseWorkspace, column: str, paths: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The digests of the files worth decoding, and the problems of the others."""
    problems = {path: why for path in paths if (why := _problem(workspace.root, path))}
    present = [path for path in paths if path not in problems]
    memory = cache_home(workspace) / "images" / f"{digest_of(column.encode())[:16]}.parquet"
    digests = file_digests(workspace.root, present, memory)
    return digests, problems | {path: "missing" for path in present if path not in digests}


def _problem(root: Path, path: str) -> str | None:
    if REMOTE.match(path):
        return "remote"
    if (size := file_size(root / path)) is None:
        return "missing"
    return "too_large" if size > MAX_IMAGE_BYTES else None


def _read_image(root: Path, path: str) -> bytes:
    return (root / path).read_bytes()


def _lacking(cache: Cache, digests: dict[str, str]) -> list[tuple[str, str]]:
    """Each digest that is not cached, with one value that has it."""
    known = set(cache.read()["digest"])
    return list({digest: value for value, digest in digests.items() if digest not in known}.items())


def _load(encoder: Encoder, column_type: str) -> "TextNetwork | ImageNetwork":
    folder = encoder.files()
    from twinbeat.sources.pretrained.networks import load_network

    return load_network(folder, encoder.name, column_type)


def _encode(
    network: "TextNetwork | ImageNetwork",
    wanted: Sequence[tuple[str, str]],
    read: Callable[[str], bytes],
) -> pl.DataFrame:
    rows = []
    for start in range(0, len(wanted), BATCH):
        batch = dict(_unchanged(wanted[start : start + BATCH], read))
        for digest, outcome in zip(batch, network.encode(batch.values()), strict=True):
            problem, vector = (outcome, None) if isinstance(outcome, str) else (None, outcome)
            rows.append((digest, problem, vector))
    return pl.DataFrame(rows, ENTRIES, orient="row")


def _unchanged(
    wanted: Sequence[tuple[str, str]], read: Callable[[str], bytes]
) -> Iterator[tuple[str, bytes]]:
    """A file that was changed or deleted since it was surveyed waits for the next run."""
    for digest, value in wanted:
        with suppress(OSError):
            if digest_of(content := read(value)) == digest:
                yield digest, content
