import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy  # noqa: F401  It loads BLAS.
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from twinbeat.core.threads import one_blas_thread


def python(code, before=(), **options):
    words = [*before, sys.executable, "-c", code]
    return subprocess.run(
        words, capture_output=True, text=True, check=True, **options
    ).stdout.split()


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}


def test_blas_stays_on_one_thread_until_the_last_of_overlapping_callers_leaves():
    with threadpool_limits(2):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_thread_counts_follow_a_containers_quota():
    quota = "mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max"
    container = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{quota} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    code = (
        "import numpy, threadpoolctl; from twinbeat.core import threads;"
        "threads.limit_native_threads();"
        "import scipy.linalg; pools = threadpoolctl.threadpool_info();"
        "print(threads.thread_count(), max(pool['num_threads'] for pool in pools))"
    )
    plain = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    assert python(code, container, env=plain) == ["1", "1"]


def test_a_cached_kernel_follows_a_change_in_another_file(tmp_path):
    package = tmp_path / "upgraded"
    package.mkdir()
    head = "from twinbeat.core.kernels import kernel\n"
    (package / "outer.py").write_text(
        f"{head}from upgraded.inner import SCALE, inner\n"
        "@kernel\ndef outer(): return SCALE * inner()"
    )
    code = "from upgraded.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"
    path = {"PYTHONPATH": f"{tmp_path}:{Path(__file__).parents[2]}", "PYTHONDONTWRITEBYTECODE": "1"}

    def result_with(scale, value):
        (package / "inner.py").write_text(
            f"{head}SCALE = {scale}\n@kernel\ndef inner(): return {value}"
        )
        return python(code, env=os.environ | path)

    assert result_with(1, 1) == ["1", "0"]
    assert result_with(1, 1) == ["1", "1"]
    assert result_with(3, 2) == ["6", "0"]


@pytest.mark.parametrize(("module", "name"), [("shapes", "Renamed"), ("moved", "Pair")])
def test_a_cached_kernel_outlives_the_type_that_it_took(tmp_path, module, name):
    path = {"PYTHONPATH": f"{tmp_path}:{Path(__file__).parents[2]}", "PYTHONDONTWRITEBYTECODE": "1"}
    (tmp_path / "adding.py").write_text(
        "from twinbeat.core.kernels import kernel\n@kernel\ndef total(p): return p.a + p.b"
    )

    def result_with(module, name):
        file = tmp_path / f"{module}.py"
        file.write_text(f"import typing\nclass {name}(typing.NamedTuple): a: int; b: int")
        code = f"import adding, {module}; print(adding.total({module}.{name}(1, 2)))"
        result = python(code, env=os.environ | path)
        file.unlink()
        return result

    assert result_with("shapes", "Pair") == result_with(module, name) == ["3"]
