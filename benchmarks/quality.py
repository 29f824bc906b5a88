"""The default pipeline on the public splits, through the command line and exported files.

python -m benchmarks.quality YARDSTICK [--models M ...] [--sets S ...]

YARDSTICK is the script that splits the public data and scores exports.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.common import best_of, report

TASKS = {
    "retail": ["for-you", "similar"],
    "movies": ["for-you", "values"],
    "plays": ["for-you", "values"],
    "clicks": ["similar"],
}
FIGURES = ("ndcg", "hit", "cold_hit", "rmse", "log_mae")


def python(*words: object) -> str:
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def measure(yardstick: Path, name: str, models: list[str], folder: Path) -> list[dict[str, object]]:
    def twinbeat(*words: object) -> None:
        python("-m", "twinbeat", *words, "-w", folder / "workspace")

    python(yardstick, "split", name, folder)
    files = "--events", folder / "events.parquet", "--items", folder / "items.parquet"
    rows: list[dict[str, object]] = [
        {"set": name, "run s": best_of(1, partial(twinbeat, "run", *files))}
    ]
    for task in TASKS[name]:
        options = ("--pairs", folder / "pairs.parquet") if task == "values" else ("-k", 20)
        for model in models:
            try:
                twinbeat(
                    "export", task, "--model", model, "--out", folder / "out.parquet", *options
                )
            except subprocess.CalledProcessError:  # Not every model suits every set and task.
                continue
            scores = json.loads(python(yardstick, task, folder, folder / "out.parquet"))
            figures = {figure: scores.get(figure) for figure in FIGURES}
            rows.append({"set": name, "task": task, "model": model, **figures})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("--models", nargs="+", default=["blend"])
    parser.add_argument("--sets", nargs="+", default=list(TASKS))
    options = parser.parse_args()
    for name in options.sets:
        with tempfile.TemporaryDirectory() as folder:
            report(measure(options.yardstick, name, options.models, Path(folder)))


if __name__ == "__main__":
    main()
