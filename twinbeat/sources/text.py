"""Files of text, as lines."""

import codecs
import gzip
from pathlib import Path

import polars as pl

from twinbeat.errors import SourceError

MAX_FIELD_BYTES = 1_000_000
"""In a text file, this holds for a whole row."""
MAX_TEXT_BYTES = 4_000_000_000

_BLOCK = 8 * MAX_FIELD_BYTES
_GZIP_MAGIC = b"\x1f\x8b"
_CODEC_OF_MARK = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_lines(file: Path, encoding: str) -> pl.Series:
    """Every line, blank ones too, whichever way lines end."""
    with file.open("rb") as stream:
        opener = gzip.open if stream.read(2) == _GZIP_MAGIC else open
    with opener(file, "rb") as stream:
        start = stream.read(4)
    codec = next((c for mark, c in _CODEC_OF_MARK.items() if start.startswith(mark)), encoding)
    blocks, size = [pl.Series("line", [], pl.String)], 0
    try:
        with opener(file, "rt", encoding=codec) as text:
            while block := text.read(_BLOCK) + text.readline(MAX_FIELD_BYTES + 1):
                if "\0" in block:
                    raise UnicodeError
                size += len(block)
                if size > MAX_TEXT_BYTES:
                    raise SourceError(f"it holds over {MAX_TEXT_BYTES:,} bytes of text; split it")
                blocks.append(pl.Series("line", [block.removesuffix("\n")]).str.split("\n")[0])
                refuse_long_fields(blocks[-1])
    except UnicodeError:
        raise SourceError(
            f"it is not {codec} text; set `encoding` (--encoding) to what it was saved in, "
            'such as "cp1252" for Windows or "utf-16-le"'
        ) from None
    return pl.concat(blocks).alias("line")


def refuse_long_fields(texts: pl.Series) -> None:
    if (texts.str.len_bytes() > MAX_FIELD_BYTES).any():
        raise SourceError(f"a row or field is over the limit of {MAX_FIELD_BYTES:,} bytes")
