"""What flows and tasks hand back."""

from typing import Any

from pydantic import BaseModel

from twinbeat.core.gates import Verdict
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.warehouse.intake import FileReport


class IngestSummary(BaseModel):
    files: list[FileReport]
    """Those that were new or changed."""


class Trained(BaseModel):
    version: ModelVersion
    summary: dict[str, Any]
    verdict: Verdict


class PlacementSummary(BaseModel):
    model: str
    new_events: int
    new_users: int
    new_items: int
    summary: dict[str, Any]


class Training(BaseModel):
    versions: list[ModelVersion] = []
    left_out: dict[str, str] = {}
    unsuited: list[str] = []
    """Those left out because the data lacks what they need. Their last versions go too."""


class ExportSummary(BaseModel, title="Export"):
    release: str
    rows: int


class ReleaseSummary(BaseModel):
    release: str | None
    """The release that was live when the flow ended."""
    published: bool
    models: dict[str, str]


class RetrainSummary(ReleaseSummary):
    fitted: list[str]
    left_out: dict[str, str]
    warnings: list[str]
    """What the promotion gate found, but did not refuse."""

    @staticmethod
    def of(training: Training, promotion: Verdict, release: ReleaseSummary) -> "RetrainSummary":
        fitted = [version.model for version in training.versions]
        warnings = [str(check) for check in promotion.checks if not check.passed]
        return RetrainSummary(
            fitted=fitted, warnings=warnings, left_out=training.left_out, **dict(release)
        )
