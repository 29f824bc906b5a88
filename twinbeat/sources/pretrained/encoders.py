"""From an encoder's name in the settings to its files."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from twinbeat.core.errors import SettingsError
from twinbeat.core.storage import read_json, write_json
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.pretrained.cache import cache_home
from twinbeat.sources.pretrained.digests import digest_of, file_digests
from twinbeat.sources.pretrained.pooling import reading_mark

LIBRARIES = ("huggingface_hub", "PIL", "timm", "torch", "transformers")
HUB_NAME = re.compile(r"(\w[\w.-]*)/[\w.-]+")
FILES = ("*.safetensors", "*.json", "*.txt", "*.model")
"""Weights, settings and vocabularies: no code, and nothing pickled."""


@dataclass(frozen=True)
class Encoder:
    name: str
    """As in the settings."""
    identity: str
    """Changes whenever the weights do."""
    folder: Path | None = None
    revision: str | None = None
    """The hub's commit, for an encoder without a folder."""

    def files(self) -> Path:
        require_extra()
        folder = self.folder or _download(self.name, self.revision)
        _require_weights(folder, self.name)
        return folder


def find_encoder(workspace: BaseWorkspace, name: str) -> Encoder:
    """A hub name stays at the commit that it had when the workspace first used it."""
    folder = workspace.root / Path(name).expanduser()
    record = cache_home(workspace) / "encoders" / digest_of(name.encode())[:16]
    if folder.is_dir():
        _require_weights(folder, name)
        files = (file for pattern in FILES for file in folder.rglob(pattern))
        paths = sorted(file.relative_to(folder).as_posix() for file in files)
        visible = (path for path in paths if not path.startswith("."))
        digests = file_digests(folder, visible, record.with_suffix(".parquet"))
        identity = json.dumps(digests) + reading_mark(folder)
        return Encoder(name, digest_of(identity.encode())[:12], folder=folder)
    on_hub = HUB_NAME.fullmatch(name)
    if not on_hub or (workspace.root / on_hub[1]).is_dir():
        raise SettingsError(
            f"[pretrained]: there is no folder {folder}. Name a model's folder, or a model on the "
            "Hugging Face hub such as 'sentence-transformers/all-MiniLM-L6-v2'."
        )
    pin = record.with_suffix(".json")
    pinned = read_json(pin) if pin.exists() else {}
    if "reading" not in pinned:
        require_extra()
        downloaded = _download(name, pinned.get("revision"))
        _require_weights(downloaded, name)
        pinned = {"name": name, "revision": downloaded.name, "reading": reading_mark(downloaded)}
        write_json(pin, pinned)
    identity = f"{name}@{pinned['revision']}{pinned['reading']}"
    return Encoder(name, digest_of(identity.encode())[:12], revision=pinned["revision"])


def require_extra() -> None:
    """Call before importing any of its libraries, which read the environment only then."""
    if not all(map(find_spec, LIBRARIES)):
        raise SettingsError(
            "[pretrained] in twinbeat.toml needs an optional extra. Install it with "
            "`pip install 'twinbeat[pretrained]'`, or `pip install '.[pretrained]'` in a checkout."
        )
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(offline: bool) -> Path:
        folder = snapshot_download(
            name,
            revision=revision,
            allow_patterns=list(FILES),
            ignore_patterns=["onnx/*", "openvino/*"],
            local_files_only=offline,
        )
        return Path(str(folder))

    if revision:
        with suppress(OSError, SettingsError):
            _require_weights(folder := fetch(offline=True), name)
            return folder
    try:
        return fetch(offline=False)
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        raise SettingsError(
            f"[pretrained]: cannot download {name!r}. Check the name and the connection, or name "
            f"a folder that holds the model. The hub's client said: {error}"
        ) from error


def _require_weights(folder: Path, name: str) -> None:
    if not any(folder.glob("model*.safetensors")):
        raise SettingsError(
            f"[pretrained]: {name!r} has no model.safetensors. Pickled weights can run code, so "
            "they are never loaded. Convert them to safetensors, or choose another model."
        )
