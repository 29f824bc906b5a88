"""Files of text, as lines."""

import re
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.compression import decompressed

MAX_FIELD_BYTES = 1_000_000
"""In a text file, this holds for a whole row."""
MAX_TEXT_BYTES = 4_000_000_000
MAX_EXPANSION = 1_000
"""How many times its own size a compressed file may give, once past `_ALWAYS_ALLOWED`."""
_ALWAYS_ALLOWED = 100_000_000

_BLOCK = 2 * MAX_FIELD_BYTES
_BLOCKS_AT_ONCE = 8
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_CONTROLS_TO_TABS = bytes.maketrans(b"\x01\x02\x03", b"\t\t\t")
"""Hive's delimiters would pass for the bytes of a binary file."""
WINDOWS = "cp1252"
_GARBLED = "[ÂÃ][\xa0-¿]|â€|[À-ÿ]{4}"
"""How damaged UTF-8, or another alphabet, comes out if taken for Windows-1252."""


def encoding_of(file: Path, setting: str | None) -> str:
    """What the first block beyond ASCII shows. The setting overrides all but a byte-order mark."""
    _refuse_large(file, file.stat().st_size)
    with decompressed(file) as stream:
        size = 0
        while (block := stream.read(_BLOCK)).isascii():
            if not block:
                return setting or "utf-8"
            _refuse_large(file, size := size + len(block))
        block += stream.readline(MAX_FIELD_BYTES + 1)

    from chardet import detect

    choices = ["utf-8", WINDOWS, *_MARKED]
    text = block.translate(_CONTROLS_TO_TABS)
    found = detect(text, max_bytes=len(block), include_encodings=choices, compat_names=False)
    shown = found["encoding"] or "utf-8"
    return shown if shown in _MARKED else setting or shown


def read_blocks(file: Path, encoding: str | None) -> Iterator[str]:
    """The text in pieces that end with a line, unless that line is over the limit."""
    codec, size = encoding_of(file, encoding), 0
    is_guess = encoding is None and codec == WINDOWS
    try:
        with TextIOWrapper(decompressed(file), codec) as text:
            while block := text.read(_BLOCK) + text.readline(MAX_FIELD_BYTES + 1):
                if "\0" in block:
                    raise UnicodeError if _is_wide(block) else _nul_error(size + block.index("\0"))
                if is_guess and pl.Series([block]).str.contains(_GARBLED).any():
                    raise UnicodeError
                _refuse_large(file, size := size + len(block))
                yield block
    except UnicodeError:
        raise SourceError(
            f"it is not {encoding or 'UTF-8 or Windows-1252'} text throughout; set `encoding` "
            '(--encoding) to what it was saved in, such as "cp1252", "cp1251" or "utf-16-le"'
        ) from None


def _is_wide(block: str) -> bool:
    """UTF-16 and UTF-32 put a NUL beside most letters, where damage leaves one or a long run."""
    start = block[:1_000]
    return len(re.findall("\0+", start)) > len(start) / 10 + 1


def _nul_error(offset: int) -> SourceError:
    return SourceError(
        f"character {offset + 1:,} is a NUL, so it is damaged or is not text; "
        "remove the NULs, or export it again"
    )


def read_lines(file: Path, encoding: str | None) -> pl.Series:
    """Every line, blank ones too, whichever way lines end."""
    return lines_of(read_blocks(file, encoding))


def lines_of(blocks: Iterator[str]) -> pl.Series:
    parts = [pl.Series("line", [], pl.String)]
    while some := [_split(block) for block in islice(blocks, _BLOCKS_AT_ONCE)]:
        parts.append(pl.concat(some).collect(engine="in-memory").to_series())
        refuse_long_fields(parts[-1])
    return pl.concat(parts)


def _split(block: str) -> pl.LazyFrame:
    text = pl.LazyFrame({"line": [block]})
    return text.select(pl.col("line").str.strip_suffix("\n").str.split("\n").explode())


def refuse_long_fields(texts: pl.Series) -> None:
    if (texts.str.len_bytes() > MAX_FIELD_BYTES).any():
        raise SourceError(f"a row or field is over the limit of {MAX_FIELD_BYTES:,} bytes")


def _refuse_large(file: Path, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise SourceError(f"it holds over {MAX_TEXT_BYTES:,} bytes of text; split it")
    if size > _ALWAYS_ALLOWED and size > MAX_EXPANSION * file.stat().st_size:
        raise SourceError(
            f"it decompresses to over the limit of {MAX_EXPANSION:,} times its size; "
            "if that is right, decompress it first"
        )
