"""The contract suite, for pytest. Subclass `ModelContract` and set its `model`."""

import pytest

pytest.register_assert_rewrite("twinbeat.plugins.contract")

from twinbeat.plugins.contract import ModelContract  # noqa: E402

__all__ = ["ModelContract"]
