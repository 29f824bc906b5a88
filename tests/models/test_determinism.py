"""The same data and seed give the same models in any process, on any number of threads."""

import json
import os
import subprocess
import sys

import numpy as np

import twinbeat
from twinbeat.models import next_item
from twinbeat.models.factorisation import implicit_solver
from twinbeat.models.features import featuriser
from twinbeat.models.word2vec import epochs
from twinbeat.pipeline.registry import PATHS
from twinbeat.plugins.contract_data import digests, generated

EVENTS, ITEMS = generated(events=80_000, users=6_000, items=35_000)
QUICK = {
    "als": {"dimensions": 16},
    "c5": {"restarts": 4},
    "ease": {"memory_mb": 16},
    "siamese": {"dimensions": 16, "epochs": 1},
    "word2vec": {"dimensions": 16, "epochs": 2},
    "blend": {"trees": 10},
}


def print_digests():
    models = twinbeat.fit("blend", EVENTS, ITEMS, "ratings", models=QUICK).models
    print(json.dumps({name: digests([m.fitted, m.placed]) for name, m in models.items()}))


def test_the_log_spans_several_shards_of_every_model():
    users, items = (EVENTS[column].n_unique() for column in ("user", "item"))
    assert min(users, items) > 2 * implicit_solver.SHARD
    assert len(EVENTS) > 2 * max(next_item.ENTRIES_A_SHARD, epochs.SHARD_TOKENS)
    assert len(ITEMS) > 2 * featuriser.CHUNK


def test_fresh_processes_fit_the_same_models_on_any_number_of_threads():
    code = "from tests.models.test_determinism import print_digests; print_digests()"
    variables = "PYTHONHASHSEED", "NUMBA_NUM_THREADS"
    one, three = (
        json.loads(
            subprocess.check_output(
                [sys.executable, "-c", code], env=os.environ | dict.fromkeys(variables, number)
            )
        )
        for number in ("1", "3")
    )
    assert list(one) == list(PATHS)
    np.testing.assert_equal(one, three)
