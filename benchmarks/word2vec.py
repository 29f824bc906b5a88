"""Time to reach gensim's next-item hit rate, on generated visits and at equal threads.

Both sides get ready-made visits and are read alike: by the cosine of input plus output vectors.
Our popularity weight is off. gensim is also read by its own `most_similar`, and keeps the better.
"""

import sys
import time
from datetime import UTC, datetime

import numpy as np
import polars as pl
from gensim.models import Word2Vec

from benchmarks.common import best_of, report
from twinbeat.core.kernels import spans
from twinbeat.core.rows import Floats, Rows
from twinbeat.core.threads import thread_count
from twinbeat.data.visits import Steps, steps_of, visits_of
from twinbeat.demo.marketplace import generate
from twinbeat.models.word2vec.word2vec import Word2vecSettings, learn_vectors
from twinbeat.pipeline.frames import from_frames

K = 20
SCORES = 300_000_000
"""Held-out steps are sampled so that a hit rate takes at most this many scores."""
DIMENSIONS = 64
GENERATED = {"3k": (3_000, 200_000), "100k": (100_000, 1_000_000)}
GENSIM_RUNS = [("cbow", 12, 0.1), ("skip-gram", 5, 0.1)]
"""Method, epochs and learning rate. On logs this small, gensim gains from a rate above its own."""
OUR_EPOCHS = (1, 2, 3, 5, 8, 12)


def hit_rate(vectors: Floats, steps: Steps) -> float:
    """The share of steps whose target is among the K nearest to their source."""
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    hits = 0
    for part in spans(len(steps.source), 256):
        scores = vectors[steps.source[part]] @ vectors.T
        rows = np.arange(len(scores))
        scores[rows, steps.source[part]] = -np.inf
        hits += np.sum((scores >= scores[rows, steps.target[part], None]).sum(axis=1) <= K)
    return hits / len(steps.source)


def gensim_run(
    visits: Rows, n_items: int, steps: Steps, method: str, epochs: int, rate: float
) -> dict:
    sentences = [part.tolist() for part in np.split(visits.columns, visits.starts[1:-1])]
    options = {
        "sg": method == "skip-gram",
        "epochs": epochs,
        "alpha": rate,
        "workers": thread_count(),
    }
    start = time.perf_counter()
    model = Word2Vec(sentences, vector_size=DIMENSIONS, window=3, min_count=1, **options)
    seconds = time.perf_counter() - start
    vectors, hits = np.zeros((n_items, DIMENSIONS), np.float32), []
    for table in (model.wv.vectors, model.wv.vectors + model.syn1neg):
        vectors[model.wv.index_to_key] = table
        hits.append(hit_rate(vectors, steps))
    return {
        "gensim": f"{method}, {epochs} epochs, rate {rate}",
        "hit": max(hits),
        "seconds": seconds,
    }


def our_run(visits: Rows, n_items: int, steps: Steps, epochs: int) -> dict:
    settings = Word2vecSettings(dimensions=DIMENSIONS, epochs=epochs, popularity=0)
    items, learnt, _ = learn_vectors(visits, n_items, settings, 0)
    vectors = np.zeros((n_items, DIMENSIONS), np.float32)
    vectors[items] = learnt
    hit = hit_rate(vectors, steps)
    seconds = best_of(2, lambda: learn_vectors(visits, n_items, settings, 0))
    return {"our epochs": epochs, "our hit": hit, "our seconds": seconds}


def compare(name: str, events: pl.DataFrame) -> list[dict]:
    """For each gensim run, our first that is as good, or else our last. A tenth is held out."""
    data = from_frames(events, None, "clicks").data
    visits, rng = visits_of(data), np.random.default_rng(0)
    held = rng.random(visits.height) < 0.1
    steps = steps_of(visits.take(np.flatnonzero(held)))
    sample = rng.permutation(len(steps.source))[: SCORES // data.n_items]
    task = visits.take(np.flatnonzero(~held)), data.n_items, Steps(*(a[sample] for a in steps))
    peers = [gensim_run(*task, *run) for run in GENSIM_RUNS]
    ours: list[dict] = []
    for epochs in OUR_EPOCHS:
        ours.append(our_run(*task, epochs))
        if ours[-1]["our hit"] >= max(peer["hit"] for peer in peers):
            break
    rows = []
    for peer in peers:
        match = next((run for run in ours if run["our hit"] >= peer["hit"]), ours[-1])
        speed = peer["seconds"] / match["our seconds"] if match["our hit"] >= peer["hit"] else None
        rows.append({"data": name, "items": data.n_items, **peer, **match, "times as fast": speed})
    return rows


def main() -> None:
    """Arguments are sizes to generate, or Parquet files of events."""
    for name in sys.argv[1:] or GENERATED:
        if name in GENERATED:
            items, size = GENERATED[name]
            events = generate(size, size // 20, items, end=datetime(2026, 1, 1, tzinfo=UTC)).events
        else:
            events = pl.read_parquet(name)
        report(compare(name, events))


if __name__ == "__main__":
    main()
