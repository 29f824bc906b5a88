"""OP3's HTTP API. No message quotes a request or a reply, as either might hold the token."""

import re
import time
from datetime import UTC, date
from typing import Annotated, TypeVar

import httpx
from pydantic import AwareDatetime, BaseModel, Field, OnErrorOmit, ValidationError

from twinbeat.sources.op3_errors import Op3Error, ShowError, UnknownShowError
from twinbeat.sources.op3_settings import SHOW_UUID

TOKEN_VARIABLE = "OP3_TOKEN"
TOKEN_REMEDY = (
    f"Put a valid API token in {TOKEN_VARIABLE}, or in the Secret block named by `op3.token_block`."
)
BACK_OFF_SECONDS = (2.0, 4.0, 8.0, 16.0, 32.0)
PATIENCE_SECONDS = 600.0
"""For all the backing off in one poll."""
TIMEOUT_SECONDS = 30.0

Reply = TypeVar("Reply", bound=BaseModel)


class Show(BaseModel):
    uuid: str
    title: str | None
    episode_dates: list[date]
    downloads: dict[str, int]
    """By app, over the last three calendar months."""


class _Episode(BaseModel):
    pubdate: AwareDatetime


class _Details(BaseModel):
    uuid: str = Field(alias="showUuid", pattern=f"^{SHOW_UUID}$")
    title: str | None = None
    episodes: list[OnErrorOmit[_Episode]] | None = None


class _TopApps(BaseModel):
    downloads: dict[str, Annotated[int, Field(ge=0, lt=2**63)]] = Field(alias="appDownloads")


class Client:
    def __init__(self, url: str, token: str) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise Op3Error(f"The OP3 token is missing or malformed. {TOKEN_REMEDY}")
        self._waited = 0.0
        self._http = httpx.Client(
            base_url=f"{url}/api/1/",
            headers={"Authorization": f"Bearer {token}", "User-Agent": "twinbeat"},
            timeout=TIMEOUT_SECONDS,
            follow_redirects=False,
            trust_env=url.lower().startswith("https:"),  # A proxy could read plain HTTP.
        )

    def close(self) -> None:
        self._http.close()

    def read(self, show: str) -> Show:
        """Details come first: they resolve a GUID, and only they tell an unknown UUID."""
        details = self._get(_Details, f"shows/{show}", episodes="include")
        apps = self._get(_TopApps, "queries/top-apps-for-show", showUuid=details.uuid)
        dates = {episode.pubdate.astimezone(UTC).date() for episode in details.episodes or ()}
        return Show(
            uuid=details.uuid,
            title=details.title,
            episode_dates=sorted(dates),
            downloads={app: count for app, count in apps.downloads.items() if count},
        )

    def _get(self, reply: type[Reply], path: str, **query: str) -> Reply:
        response = self._send(path, query)
        status = response.status_code
        if status in (401, 403):
            raise Op3Error(f"OP3 refused the token (HTTP {status}). {TOKEN_REMEDY}")
        if 300 <= status < 400:
            raise Op3Error(f"OP3 sent a redirect (HTTP {status}), never followed. Check `op3.url`.")
        if status == 404:
            raise UnknownShowError("OP3 does not know this show")
        if status != 200:
            raise ShowError(f"HTTP {status}")
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise ShowError("the reply is not what OP3's API describes") from None

    def _send(self, path: str, query: dict[str, str]) -> httpx.Response:
        pauses = iter(BACK_OFF_SECONDS)
        while True:
            try:
                response = self._http.get(path, params=query)
            except httpx.HTTPError as error:
                raise ShowError(f"no reply ({type(error).__name__})") from None
            if response.status_code != 429:
                return response
            pause = next(pauses, None)
            if pause is None or self._waited + pause > PATIENCE_SECONDS:
                raise Op3Error("OP3 keeps limiting requests (HTTP 429). The poll resumes later.")
            self._waited += pause
            time.sleep(pause)
