"""The networks themselves, on the CPU. Each turns a batch of content into unit vectors."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import torch

from twinbeat.core.errors import SettingsError
from twinbeat.core.storage import read_json
from twinbeat.sources.pretrained.images import decode
from twinbeat.sources.pretrained.pooling import MAX_TOKENS, MODES, own_token_limit, pooling_modes

MAX_CHARACTERS = 20_000

Outcome: TypeAlias = list[float] | str
"""A vector, or the name of the problem that prevents one."""


class TextNetwork:
    """A transformer's tokens, pooled as the model's own settings say."""

    def __init__(self, folder: Path) -> None:
        from transformers import AutoModel, AutoTokenizer

        if "model_type" not in read_json(folder / "config.json"):
            raise ValueError("it is not a transformers model")
        safely = {"local_files_only": True, "trust_remote_code": False}
        self.tokenizer = AutoTokenizer.from_pretrained(folder, **safely)
        # Attention is named here, because a model's settings could name a kernel to download.
        self.model = AutoModel.from_pretrained(
            folder, use_safetensors=True, attn_implementation="eager", dtype=torch.float32, **safely
        ).eval()
        self.max_tokens = min(
            own_token_limit(folder) or self.tokenizer.model_max_length, MAX_TOKENS
        )
        self.modes = pooling_modes(folder)
        if unknown := set(self.modes) - set(MODES):
            raise ValueError(f"its pooling, {', '.join(sorted(unknown))}, is not known")

    def encode(self, contents: Iterable[bytes]) -> list[Outcome]:
        texts = [content.decode()[:MAX_CHARACTERS] for content in contents]
        tokens = self.tokenizer(
            texts, padding=True, truncation=True, max_length=self.max_tokens, return_tensors="pt"
        )
        with torch.inference_mode():
            states = self.model(**tokens).last_hidden_state
        pooled = [_pool(states, tokens["attention_mask"], mode) for mode in self.modes]
        return _unit(torch.cat(pooled, dim=1))


class ImageNetwork:
    """A timm model's pooled features, with the resizing and scaling that it was trained with."""

    def __init__(self, folder: Path) -> None:
        import timm
        from safetensors.torch import load_file

        config = read_json(folder / "config.json")
        if not timm.is_model(config.get("architecture", "")):
            raise ValueError("it is not a timm model")
        # Built and filled by hand, because timm's own loader may fall back to pickled weights.
        self.model = timm.create_model(
            config["architecture"],
            pretrained=False,
            checkpoint_path=None,
            num_classes=config["num_classes"],
            **config.get("model_args", {}),
        )
        self.model.load_state_dict(load_file(folder / "model.safetensors"))
        self.model.reset_classifier(0)
        self.model.eval()
        preparation = timm.data.resolve_data_config(pretrained_cfg=config["pretrained_cfg"])
        self.prepare = timm.data.create_transform(**preparation)

    def encode(self, contents: Iterable[bytes]) -> list[Outcome]:
        inputs = [
            image if isinstance(image, str) else self.prepare(image)
            for image in map(decode, contents)
        ]
        tensors = [each for each in inputs if not isinstance(each, str)]
        with torch.inference_mode():
            vectors = iter(_unit(self.model(torch.stack(tensors))) if tensors else ())
        return [each if isinstance(each, str) else next(vectors) for each in inputs]


def load_network(folder: Path, name: str, column_type: str) -> TextNetwork | ImageNetwork:
    try:
        return ImageNetwork(folder) if column_type == "image" else TextNetwork(folder)
    except Exception as error:  # Each library has its own errors for files that it cannot use.
        raise SettingsError(
            f"[pretrained]: cannot load {name!r} for a column of type {column_type}: {error}. "
            "Text needs a transformers model, and images a timm model, with no code of its own."
        ) from error


def _pool(states: Any, mask: Any, mode: str) -> Any:
    """`mask` is 1 at the real tokens, which may have padding on either side."""
    places, rows = mask.cumsum(dim=1) * mask, torch.arange(len(states))
    match mode:
        case "cls":
            return states[rows, mask.argmax(dim=1)]
        case "lasttoken":
            return states[rows, places.argmax(dim=1)]
        case "max":
            return states.masked_fill(mask[:, :, None] == 0, -torch.inf).amax(dim=1)
    weights = (places if mode == "weightedmean" else mask)[:, :, None]
    totals = weights.sum(dim=1)
    return (states * weights).sum(dim=1) / (totals.sqrt() if "sqrt" in mode else totals)


def _unit(vectors: Any) -> list[Outcome]:
    return list(torch.nn.functional.normalize(vectors).tolist())
