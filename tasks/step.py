"""The decorator that makes a function one of our tasks."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run

from twinbeat import progress

P = ParamSpec("P")
R = TypeVar("R")


def step(run_name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """`run_name` may use the arguments, as in "Fit {name}". It also labels the progress bar."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def tracked(*args: P.args, **kwargs: P.kwargs) -> R:
            with progress.step(str(task_run.name)):
                return function(*args, **kwargs)

        return Task(tracked, task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False)

    return decorate
