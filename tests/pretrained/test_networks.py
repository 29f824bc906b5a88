"""With real weights, which are downloaded from Hugging Face."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from tests.support import MARKET, Shop
from twinbeat.core.errors import SettingsError
from twinbeat.core.storage import finished_folders
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.pretrained.encoders import find_encoder
from twinbeat.sources.pretrained.pooling import MODES
from twinbeat.warehouse.snapshot import Snapshot

torch = pytest.importorskip("torch", reason="needs the `pretrained` extra")
timm = pytest.importorskip("timm", reason="needs the `pretrained` extra")

MINILM, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"


def draw(file, seed):
    pixels = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((320, 240)).save(file)


def copied(root, name):
    shutil.copytree(find_encoder(Workspace(root), name).files(), root / "models/mine")
    return "models/mine"


def test_texts_are_close_by_meaning_from_the_hub_and_a_folder(encode, tmp_path):
    titles = [
        "leather sofa",
        "a comfortable couch for the living room",
        "bicycle pump",
        "x " * 9999,
    ]
    vectors = np.array(encode("title", MINILM, titles)[0].to_list())
    assert vectors.shape == (4, 384)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    alone, _ = encode("title", copied(tmp_path, MINILM), titles[:1])
    np.testing.assert_allclose(alone[0], vectors[0], atol=1e-5)  # So padding plays no part.


def test_images_agree_with_timm_from_the_hub_and_a_folder(encode, tmp_path):
    draw(tmp_path / "a.png", 0)
    (tmp_path / "bad.png").write_text("not a picture")
    model = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(prepare(Image.open(tmp_path / "a.png"))[None])[0].detach().numpy()
    for encoder in (RESNET, copied(tmp_path, RESNET)):
        vectors, report = encode("photo", encoder, ["bad.png", "a.png"])
        assert (vectors[0], report.broken) == (None, 1)
        np.testing.assert_allclose(vectors[1], expected / np.linalg.norm(expected), atol=1e-5)


def test_an_encoder_of_the_wrong_kind_is_refused(encode, tmp_path):
    draw(tmp_path / "a.png", 0)
    with pytest.raises(SettingsError, match="not a timm model"):
        encode("photo", MINILM, ["a.png"])
    with pytest.raises(SettingsError, match="not a transformers model"):
        encode("title", RESNET, ["sofa"])


def test_the_beats_put_vectors_in_the_snapshot(tmp_path, prefect):
    from twinbeat.flows import refresh, retrain

    shop = Shop(tmp_path / "shop")
    shop.write("events.csv", MARKET.events)
    shop.write("items.csv", MARKET.items.select("item", "title", photo=pl.col("item") + ".png"))
    shop.settings_file.write_text(f"""
        use = ["siamese", "popular"]
        events = [{{ path = "events.csv", user = 1, item = 2, time = 3 }}]
        items = [{{ path = "items.csv", item = 1, columns = {{ title="text", photo="image" }} }}]
        pretrained = {{ title = "{MINILM}", photo = "{RESNET}" }}
    """)

    def vector_counts():
        [folder] = finished_folders(shop.snapshots)
        catalogue = Snapshot(folder).dataset().catalogue
        names = [name for name, type_ in catalogue.column_types.items() if type_ == "vector"]
        return [catalogue.attributes[name].count() for name in names]

    draw(shop.root / "ad-1.png", 1)
    retrain(shop.root)
    assert vector_counts() == [200, 1]
    unchanged = refresh(shop.root)
    assert not unchanged.published
    assert "siamese" in unchanged.models
    draw(shop.root / "ad-2.png", 2)
    assert refresh(shop.root).published
    assert vector_counts() == [200, 2]
    stories = [artifact.data for artifact in prefect.read_artifacts()]
    assert any("Pretrained encoders" in story and "| 2 | 1 | 198 |" in story for story in stories)


@pytest.mark.parametrize("mode", ["cls", "max", "lasttoken", "weightedmean"])
def test_either_format_of_pooling_is_followed(encode, tmp_path, mode):
    from transformers import AutoModel, AutoTokenizer

    name, texts = copied(tmp_path, MINILM), ["leather sofa", "a much longer text, which pads it"]
    encode("title", name, texts)
    tokens = AutoTokenizer.from_pretrained(tmp_path / name)(texts[0], return_tensors="pt")
    states = (
        AutoModel.from_pretrained(tmp_path / name)(**tokens).last_hidden_state[0].detach().numpy()
    )
    weighted = np.arange(1, len(states) + 1) @ states
    expected = {"cls": states[0], "max": states.max(axis=0), "lasttoken": states[-1]}.get(
        mode, weighted
    )
    for config in ({"pooling_mode": mode}, {f"pooling_mode_{MODES[mode]}": True}):
        (tmp_path / name / "1_Pooling/config.json").write_text(json.dumps(config))
        vectors, _ = encode("title", name, texts)
        np.testing.assert_allclose(vectors[0], expected / np.linalg.norm(expected), atol=1e-5)


def test_a_model_cannot_lift_the_cap_on_tokens(encode, tmp_path):
    name = copied(tmp_path, MINILM)
    (tmp_path / name / "sentence_bert_config.json").write_text('{"max_seq_length": 8192}')
    vectors, _ = encode("title", name, ["sofa " * 600, "sofa " * 600 + "bicycle " * 600])
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-6)
