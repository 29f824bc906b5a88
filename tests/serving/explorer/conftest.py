import pytest

from tests.serving.conftest import running
from tests.serving.explorer import odd_shop


@pytest.fixture(scope="session")
def odd(tmp_path_factory, train):
    return train(odd_shop.create(tmp_path_factory.mktemp("odd") / "shop"))


@pytest.fixture(scope="module")
def site(odd):
    with running(odd) as client:
        yield client
