"""How a sentence-transformers model turns its tokens into one vector, in either of its formats."""

from pathlib import Path
from typing import Any

from twinbeat.core.storage import read_json

MAX_TOKENS = 512
MODES = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
"""Each mode, and the end of the name of its flag in the older format."""


def pooling_modes(folder: Path) -> list[str]:
    """Their vectors are joined end to end."""
    config = _config(folder / "1_Pooling/config.json")
    flagged = [mode for mode, flag in MODES.items() if config.get(f"pooling_mode_{flag}")]
    modes = config.get("pooling_mode") or flagged or "mean"
    return [modes] if isinstance(modes, str) else list(modes)


def own_token_limit(folder: Path) -> int | None:
    limit: int | None = _config(folder / "sentence_bert_config.json").get("max_seq_length")
    return limit


def reading_mark(folder: Path) -> str:
    """Part of an encoder's identity. It is empty where format 1 cached the right vectors."""
    flags = _config(folder / "1_Pooling/config.json")
    modes, was = pooling_modes(folder), "cls" if flags.get("pooling_mode_cls_token") else "mean"
    same = modes == [was] and (own_token_limit(folder) or 0) <= MAX_TOKENS
    return "" if same else " ".join(modes)


def _config(file: Path) -> dict[str, Any]:
    return dict(read_json(file)) if file.exists() else {}
