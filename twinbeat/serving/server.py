"""The socket that a server listens on, and its token."""

import ipaddress
import os
import socket

from twinbeat.core.errors import SettingsError, TwinbeatError

TOKEN_VARIABLE = "TWINBEAT_TOKEN"


def read_token() -> str | None:
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


def listen(host: str, port: int) -> socket.socket:
    """Bound before the application loads, so that early requests wait instead of failing."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not ipaddress.ip_address(address[0]).is_loopback and not read_token():
            raise SettingsError(
                f"Other machines can reach {host}, so it needs a token. Set {TOKEN_VARIABLE} to a "
                "long random text, such as the output of `openssl rand -hex 32`."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise TwinbeatError(
            f"Cannot listen on {host} port {port}: {error}. Choose another with --port."
        ) from error


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
