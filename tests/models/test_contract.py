"""Every built-in model, and the example, keeps the contract."""

from twinbeat.pipeline.registry import PATHS
from twinbeat.plugins.example import PureSvd
from twinbeat.plugins.testing import ModelContract


class TestExample(ModelContract):
    model = PureSvd


for name in PATHS:
    globals()[f"Test_{name}"] = type(f"Test_{name}", (ModelContract,), {"model": name})
