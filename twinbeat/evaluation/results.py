"""What an evaluation finds. It holds no ids."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

if TYPE_CHECKING:
    import polars as pl

Task = Literal["for_you", "similar", "values"]

HEADLINES: dict[Task, str] = {"for_you": "ndcg", "similar": "hit_rate", "values": "rmse"}
"""The metric by which models are compared."""
LABELS = {"ndcg": "nDCG", "hit_rate": "hit rate", "mae": "MAE", "rmse": "RMSE"}
TASK_NAMES: dict[Task, str] = {"for_you": "For you", "similar": "Similar items", "values": "Values"}
ENOUGH_QUESTIONS = 30
SIGNIFICANT = 3.0
"""Standard errors. Several tests run every night, so the usual two would raise false alarms."""

Subject = Literal["live", "untrained", "new", "accepted", "forced", "refused", "unpublished"]
"""The models measured: the live ones; those in `use`, if none is live; or those of a retrain, which
are "new" until the promotion gate has judged them, and "unpublished" if it let them through
and they did not go live."""


class Estimate(BaseModel):
    value: float
    low: float
    high: float
    """The ends of a 95% bootstrap interval."""
    error: float
    """The standard error."""

    @property
    def significant(self) -> bool:
        """For a difference: whether it is more than noise."""
        return abs(self.value) > SIGNIFICANT * self.error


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


class Winner(BaseModel):
    model: str
    runner_up: str
    lead: Estimate
    """In merit, on the same questions."""
    default_trails: bool
    """Whether the default model is behind it by more than noise."""


class AgainstLive(BaseModel):
    """The new default model and the live one, on the same questions."""

    new_model: str
    live_model: str
    new: Estimate
    live: Estimate
    """The headline metric."""
    gain: Estimate
    """The new merit minus the live."""
    change: float | None
    """The gain as a share of the live merit, if that is above 0."""


class TaskResult(BaseModel):
    questions: int
    models: dict[str, Quality] = {}
    """Empty if there is too little data to measure."""
    rules: list[RuleCost] = []
    winner: Winner | None = None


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
    measured_at: datetime
    subject: Subject
    ordered: bool
    """Whether the order of events means something. If not, *similar* was measured without it."""
    target: list[str] | None
    """The event types that *for you* was measured on. None is all."""
    method: str
    cutoff: float | None
    training_events: int
    held_out_events: int
    versions: dict[str, str]
    tasks: dict[Task, TaskResult]
    scorecard: Scorecard
    replay: Replay | None = None
    live_versions: dict[str, str] = {}
    """In a retrain, the line-up that the new one would replace."""
    against_live: dict[Task, AgainstLive] = {}
    live_failure: str | None = None
    """The kind of error that kept the live models from being measured."""
    findings: list[str] = []
    """Why the models are not live, and then what the promotion gate warned of."""

    def table(self) -> "pl.DataFrame":
        """A row for each task, model and metric, with the ends of its 95% interval."""
        import polars as pl

        rows = [
            (task, model, metric, found.value, found.low, found.high)
            for task, result in self.tasks.items()
            for model, quality in result.models.items()
            for metric, found in quality.metrics.items()
        ]
        names = dict.fromkeys(("task", "model", "metric"), str)
        return pl.DataFrame(
            rows, names | dict.fromkeys(("value", "low", "high"), float), orient="row"
        )
