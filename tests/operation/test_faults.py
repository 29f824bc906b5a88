from tests.faults import Ordeal


def test_a_short_ordeal(tmp_path, prefect_server):
    assert Ordeal(tmp_path, prefect_server.api_url).undergo(kills=4) == 4
