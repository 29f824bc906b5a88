"""Measuring a workspace's line-ups."""

from functools import cache

from twinbeat.evaluation.comparison import compare
from twinbeat.evaluation.results import Evaluation, Task
from twinbeat.evaluation.rule_costs import rule_variants
from twinbeat.models.base import Scorer
from twinbeat.pipeline.registry import in_order
from twinbeat.pipeline.releases.active import Lineup, version_names
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.pipeline.training.trials import with_references
from twinbeat.ranking.ensemble import Ensemble


def evaluate_live(trials: StoredTrials, live: Lineup) -> Evaluation:
    """With the cost of each list rule. If no model is live, those in use are tried."""
    settings = trials.workspace.settings
    own = trials.of(live) if live else trials.new.of(settings.registry.use)
    rules = rule_variants(trials.split, trials.snapshot.item_ids())
    models = with_references(own, trials.new)
    evaluation = compare(trials.split, models, own, settings.event_types(), rules)
    evaluation.subject, evaluation.versions = "live" if live else "untrained", version_names(live)
    return evaluation


def evaluate_new(trials: StoredTrials, lineup: Lineup, live: Lineup) -> Evaluation:
    """Beside the `live` line-up that it would replace, of which only the default is asked."""

    @cache
    def live_trial(name: str) -> Scorer | None:
        needs_others = issubclass(live[name].scorer_class, Ensemble)
        return trials.of(live if needs_others else {name: live[name]}).get(name)

    def live_default(task: Task) -> Scorer | None:
        for name in in_order(live):
            if task != "values" or live[name].scorer_class.predicts_values:
                model = live_trial(name)
                return model if model and (task != "values" or model.can_predict) else None
        return None

    own, types = trials.of(lineup), trials.workspace.settings.event_types()
    evaluation = compare(
        trials.split, with_references(own, trials.new), own, types, live=live_default
    )
    evaluation.subject = "new"
    evaluation.versions, evaluation.live_versions = version_names(lineup), version_names(live)
    return evaluation
