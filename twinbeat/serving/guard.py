"""What a request must pass before any route sees it, and the headers on every response."""

import base64
import hmac
import re

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinbeat.serving.error_responses import problem, wants_page
from twinbeat.serving.explorer.rendering import refusal_page

LONGEST_URL = 32_768
LARGEST_BODY = 4 * 2**20
LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
POLICY = b"default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
SAFETY_HEADERS = [
    (b"content-security-policy", POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
WRONG_HOST = "With no token, the Host must be localhost or a loopback address."
NO_TOKEN = "Send `Authorization: Bearer` with the server's token."
NO_PASSWORD = (
    "Load this page again, and give any user name, with the server's token as the password. "
    "Whoever runs Twinbeat has it in `TWINBEAT_TOKEN`."
)

Headers = dict[bytes, bytes]


class Guard:
    """Plain ASGI, because it runs on every request."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self._counting = RequestBodyLimitMiddleware(app, max_body_size=LARGEST_BODY)
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A report brings a policy of its own, and browsers would enforce both.
                own = dict(message["headers"])
                defaults = (header for header in SAFETY_HEADERS if header[0] not in own)
                message["headers"] = [*message["headers"], *defaults]
            await send(message)

        headers = dict(scope["headers"])
        refusal = self._refuse_caller(scope, headers) or _refuse_form(scope, headers)
        app = self._counting if b"transfer-encoding" in headers else self.app
        return await (refusal or app)(scope, receive, send_safely)

    def _refuse_caller(self, scope: Scope, headers: Headers) -> Response | None:
        # A page can point a name of its own at this machine, but it cannot know the token.
        if not self._token and not LOOPBACK_HOST.fullmatch(headers.get(b"host", b"")):
            return _refuse(scope, 403, WRONG_HOST)
        if _is_from_another_site(scope["method"], headers):
            return _refuse(scope, 403, "Requests from pages of other sites are refused.")
        if self._token and not hmac.compare_digest(_offered_token(headers), self._token):
            refusal = _refuse(scope, 401, NO_TOKEN, NO_PASSWORD)
            for scheme in ("Basic", "Bearer"):  # Basic makes a browser ask for it.
                refusal.headers.append("WWW-Authenticate", f'{scheme} realm="Twinbeat"')
            return refusal
        return None


def _refuse(scope: Scope, status: int, detail: str, for_people: str = "") -> Response:
    if wants_page(scope):
        return refusal_page(status, for_people or detail)
    return problem(status, detail)


def _is_from_another_site(method: str, headers: Headers) -> bool:
    origin = headers.get(b"origin")
    if origin is not None and origin.partition(b"://")[2] != headers.get(b"host"):
        return True
    if headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin"):
        return False
    follows_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
    return not follows_link


def _offered_token(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"basic":
        return credentials.strip() if scheme.lower() == b"bearer" else b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _refuse_form(scope: Scope, headers: Headers) -> Response | None:
    if len(scope["raw_path"]) + len(scope["query_string"]) > LONGEST_URL:
        return _refuse(scope, 414, f"A URL may have at most {LONGEST_URL} bytes.")
    if scope["method"] == "POST":
        # No HTML form can send this type, so it also stops browsers that name no origin.
        media_type = headers.get(b"content-type", b"").partition(b";")[0]
        if media_type.strip().lower() != b"application/json":
            return problem(415, "Send JSON, with `Content-Type: application/json`.")
    return refuse_large_body() if int(headers.get(b"content-length", 0)) > LARGEST_BODY else None


def refuse_large_body(*_: object) -> Response:
    return problem(413, f"A body may have at most {LARGEST_BODY} bytes. Send it in parts.")
