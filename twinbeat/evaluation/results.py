"""What an evaluation finds. It holds no ids."""

from typing import Any, Literal

from pydantic import BaseModel

Task = Literal["for_you", "similar", "values"]

HEADLINES: dict[Task, str] = {"for_you": "ndcg", "similar": "hit_rate", "values": "rmse"}
"""The metric by which models are compared."""
TASK_NAMES: dict[Task, str] = {"for_you": "For you", "similar": "Similar items", "values": "Values"}
ENOUGH_QUESTIONS = 30


class Estimate(BaseModel):
    value: float
    low: float
    high: float
    """The ends of a 95% bootstrap interval."""
    error: float
    """The standard error."""


class Quality(BaseModel):
    """Of one model at one task."""

    metrics: dict[str, Estimate]
    slices: dict[str, Estimate]
    """The headline metric, for each slice with enough questions."""
    coverage: float | None = None
    new_items_shown: float | None = None


class Standing(BaseModel):
    """The default model at one task. Merit is the headline metric, or 1 / RMSE."""

    model: str
    merit: Estimate
    edge: Estimate
    """merit / (merit + the baseline's): lift in a form that stays finite. 0.5 is level."""
    deficits: dict[str, Estimate]
    """Each reference's merit minus this model's, on the same questions."""


class Scorecard(BaseModel):
    """What is recorded for a line-up when it goes live."""

    basis: dict[str, Any]
    """The split method, and the rules that shape the truth. Other bases are not comparable."""
    standings: dict[Task, Standing]


class RuleCost(BaseModel):
    rule: str
    score: Estimate
    coverage: float | None
    new_items_shown: float | None


class TaskResult(BaseModel):
    questions: int
    models: dict[str, Quality] = {}
    """Empty if there is too little data to measure."""
    rules: list[RuleCost] = []


class Decay(BaseModel):
    """The share of a newly trained model's score that an older one keeps."""

    days: float
    refreshed: Estimate
    unrefreshed: Estimate


class Replay(BaseModel):
    model: str
    step_days: float
    tasks: dict[Task, list[Decay]]


class Evaluation(BaseModel):
    method: str
    cutoff: float | None
    training_events: int
    held_out_events: int
    versions: dict[str, str]
    tasks: dict[Task, TaskResult]
    scorecard: Scorecard
    replay: Replay | None = None
