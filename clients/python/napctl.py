"""A client of the napctl daemon, in one file and with only the standard library.

    client = napctl.Client()
    with client.request("gpu[01-02]", seconds=3600) as lease:
        lease.wait()
        ...

The daemon's /v1/openapi.json describes every field of the answers.
"""

from __future__ import annotations

import glob
import http.client
import ipaddress
import json
import math
import os
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypedDict, cast
from urllib.parse import quote, urlencode, urlsplit

__all__ = ["Client", "Error", "Lease", "NeedKind", "Node", "NotReady", "Power", "Refused", "Unreachable"]

Power = Literal["on", "off", "unknown"]
NeedKind = Literal["run", "on", "off"]


class Error(Exception):
    """The base of this module's exceptions."""


class Unreachable(Error):
    """No answer came. A change that was asked for may or may not have been made."""


class Refused(Error):
    """The daemon said no, with this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


class NotReady(Error):
    """A lease's nodes cannot come up, or did not in the time allowed."""


class _NodeLease(TypedDict):
    id: int
    owner: str
    since: str
    until: str
    shared: bool
    reason: str


class _HoldBase(TypedDict):
    by: str
    since: str
    absent: bool
    reason: str


class _NodeHold(_HoldBase, total=False):
    until: str


class _NodeBase(TypedDict):
    name: str
    power: Power
    assumed: bool
    ready: bool
    busy: bool
    degraded: bool
    drift: bool
    adopted: bool
    always_on: bool
    watts: float
    leases: list[_NodeLease]
    reason: str


class Node(_NodeBase, total=False):
    """A node, as `napctl status --json` prints it."""

    since: str
    cost_per_hour: float
    measured_watts: float
    inlet_celsius: float
    hold: _NodeHold


@dataclass
class Lease:
    """Keeps nodes on. As a context manager, it ends with the block."""

    id: int
    owner: str
    nodes: list[str]
    until: datetime
    shared: bool
    reason: str
    _client: Client = field(repr=False, compare=False)

    def wait(self, timeout: float | None = None, interval: float = 0.5) -> Lease:
        """Block until every node is ready, through any restart of the daemon.

        Raises NotReady when waiting is of no use or the time is up, and Refused if the lease has ended.
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            try:
                progress = self._client.call("GET", f"/v1/leases/{self.id}")
            except (Unreachable, Refused) as error:
                if isinstance(error, Refused) and error.status != http.client.SERVICE_UNAVAILABLE:
                    raise
                # Without this, a daemon that is gone for good would be awaited for ever.
                if self.until.timestamp() < time.time():
                    raise NotReady(f"lease {self.id} ran out: {error}") from error
                obstacle = str(error)
            else:
                if progress["fault"]:
                    raise NotReady(progress["fault"])
                if progress["ready"]:
                    return self
                obstacle = f"still waiting for {progress['pending']}"
            left = deadline - time.monotonic()
            if left <= 0:
                raise NotReady(f"lease {self.id} timed out: {obstacle}")
            time.sleep(min(interval, left))

    def extend(self, seconds: float | None = None) -> None:
        """Make the lease last for that long from now. Raises Refused if it has ended."""
        # Asking for a node that has since been released would make a second lease.
        self.nodes = self._client.call("GET", f"/v1/leases/{self.id}")["nodes"]
        renewed = self._client.request(self.nodes, seconds=seconds, shared=self.shared, owner=self.owner)
        self.id, self.until = renewed.id, renewed.until

    def release(self) -> None:
        """End the lease, unless it has ended already."""
        try:
            self._client.call("DELETE", f"/v1/leases/{self.id}")
        except Refused as error:
            if error.status != http.client.NOT_FOUND:
                raise

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def _find_socket(directory: str) -> str:
    """The socket of a member that is listening, or else that of a daemon with no name."""
    for path in sorted(glob.glob(os.path.join(glob.escape(directory), ".napctl-*.sock"))):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(os.path.realpath(path)) == 0:
                return path
    return os.path.join(directory, ".napctl.sock")


class Client:
    """Calls one daemon. Each call has its own connection, so threads may share a client.

    address is an http:// or https:// URL, or the path of the daemon's socket or of its configuration's directory.
    The default is $NAPCTL_DIR, or else the current directory. A URL needs a token. cafile names the certificates
    to trust in place of the system's. timeout bounds each call, in seconds.

    Wherever nodes are named, a host list such as "gpu[01-04],tag:storage,rack:r1" or a sequence of names will do.
    """

    def __init__(
        self,
        address: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        cafile: str | os.PathLike[str] | None = None,
        timeout: float = 60,
    ) -> None:
        self._address = os.fspath(address or os.environ.get("NAPCTL_DIR") or ".")
        self._timeout = timeout
        self._headers: dict[str, str] = {}
        self._url = urlsplit(self._address) if "://" in self._address else None
        self._tls: ssl.SSLContext | None = None
        if self._url is None:
            if os.path.isdir(self._address):
                self._address = _find_socket(self._address)
            # A socket's path has a short limit, and the usual way round it is a link.
            self._address = os.path.realpath(self._address)
            return
        # No message here quotes the address or the token, since either may hold the secret.
        url = self._url
        if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc or url.query or url.fragment:
            raise ValueError("the address must be a path, or a URL such as https://HOST:PORT with no login or query")
        if url.scheme == "https":
            self._tls = ssl.create_default_context(cafile=cafile and os.fspath(cafile))
        elif not _is_loopback(url.hostname):
            raise ValueError("use https:// off loopback, or the token would cross the network in the clear")
        if token is not None:
            if not re.fullmatch(r"[!-~]+", token.strip()):
                raise ValueError("a token is one word of printable ASCII")
            self._headers["Authorization"] = f"Bearer {token.strip()}"

    def get_info(self, nodes: str | Sequence[str] | None = None) -> dict[str, Node]:
        """Return every node, or those named, by the daemon's last readings."""
        query = "" if nodes is None else "?" + urlencode({"nodes": _host_list(nodes)})
        return {node["name"]: node for node in self.call("GET", "/v1/nodes" + query)["nodes"]}

    def get_node_info(self, nodename: str) -> Node:
        """Return one node."""
        return cast(Node, self.call("GET", _node_path(nodename)))

    def get_power_state(self, nodename: str) -> Power:
        """Return the node's power as it was last read."""
        return self.get_node_info(nodename)["power"]

    def set_power_state(self, nodename: str | Sequence[str], power: Power) -> None:
        """Report the power of nodes, as `napctl mark` does. It switches nothing, and takes the admin role."""
        self.call("POST", "/v1/marks", {"nodes": _host_list(nodename), "power": power})

    def get_request_state(self, nodename: str) -> Literal["requested", "free"]:
        """Tell whether the node is in a lease."""
        return "requested" if self._oldest_lease(nodename) else "free"

    def get_request_date(self, nodename: str) -> datetime | None:
        """Return when the node's oldest lease began, if it has one."""
        lease = self._oldest_lease(nodename)
        return _parse_time(lease["since"]) if lease else None

    def get_request_user(self, nodename: str) -> str | None:
        """Return the owner of the node's oldest lease, if it has one."""
        lease = self._oldest_lease(nodename)
        return lease["owner"] if lease else None

    def request(
        self,
        nodes: str | Sequence[str],
        *,
        count: int | None = None,
        seconds: float | None = None,
        shared: bool = False,
        reason: str = "",
        owner: str | None = None,
    ) -> Lease:
        """Lease all the nodes, or with count that many of them or of a tag. It returns before they are up.

        The same request again extends the lease. Only an admin can name another owner.
        """
        wanted = {"nodes": _host_list(nodes)} if count is None else {"count": count, "from": _host_list(nodes)}
        terms = {"seconds": seconds, "shared": shared, "reason": reason, "owner": owner}
        return self._lease(self.call("POST", "/v1/leases", {**wanted, **terms}))

    def request_kind(
        self,
        kind: str,
        count: int,
        *,
        seconds: float | None = None,
        shared: bool = False,
        reason: str = "",
        owner: str | None = None,
    ) -> Lease:
        """Lease that many nodes of a kind, which steering finds in one group. The rest is as for request."""
        terms = {"seconds": seconds, "shared": shared, "reason": reason, "owner": owner}
        return self._lease(self.call("POST", "/v1/leases", {"kind": kind, "count": count, **terms}))

    def release(self, nodes: str | Sequence[str], *, owner: str | None = None) -> list[str]:
        """Take nodes out of leases, and return their names."""
        return list(self.call("POST", "/v1/release", {"nodes": _host_list(nodes), "owner": owner})["nodes"])

    def hold(
        self, nodes: str | Sequence[str], *, seconds: float | None = None, absent: bool = False, reason: str = ""
    ) -> list[str]:
        """Hold nodes for that long, or until unhold, and return their names. It takes the admin role."""
        if seconds is not None and seconds <= 0:
            raise ValueError("seconds must be above 0, or None for a hold that only unhold ends")
        body = {"nodes": _host_list(nodes), "seconds": seconds, "absent": absent, "reason": reason}
        return list(self.call("POST", "/v1/holds", body)["nodes"])

    def unhold(self, nodes: str | Sequence[str]) -> list[str]:
        """End the holds of nodes, and return the names of those that had one. It takes the admin role."""
        return list(self.call("POST", "/v1/unhold", {"nodes": _host_list(nodes)})["nodes"])

    def unquarantine(self, nodes: str | Sequence[str]) -> list[str]:
        """Use nodes again after failed boots, and return the names of those in quarantine. It takes the admin role."""
        return list(self.call("POST", "/v1/unquarantine", {"nodes": _host_list(nodes)})["nodes"])

    def leases(self) -> list[Lease]:
        """Return everybody's running leases."""
        return [self._lease(lease) for lease in self.call("GET", "/v1/leases")["leases"]]

    def get_dependency(self, nodename: str, dep_type: NeedKind) -> str:
        """Return a need in the configuration's language, with its overlay. It is empty if there is none."""
        return str(self.call("GET", _node_path(nodename) + "/needs")[_kind(dep_type)]["text"])

    def set_dependency(
        self, nodename: str, dep_type: NeedKind, dependency: str | Sequence[Sequence[str]] | None, *, reason: str = ""
    ) -> None:
        """Add a need to those of the configuration, in place of any that was added before. It takes the admin role.

        "a,b | c" and [["a", "b"], ["c"]] both mean a and b, or else c. None removes what was added.
        """
        path = f"{_node_path(nodename)}/needs/{_kind(dep_type)}"
        if dependency is None:
            self.call("DELETE", path)
            return
        choices = "".join(dependency.split()).split("|") if isinstance(dependency, str) else dependency
        self.call("PUT", path, {"any_of": [_host_list(choice) for choice in choices], "reason": reason})

    def events(self) -> Iterator[tuple[str, Any]]:
        """Yield each event's name and data, until the daemon ends the stream. It never times out."""
        with self._open("GET", "/v1/events", None, None) as response:
            name = ""
            for line in response:
                key, _, value = line.decode().partition(":")
                if key == "event":
                    name = value.strip()
                elif key == "data":
                    yield name, json.loads(value)

    def call(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        """Make any call of the API, and return its JSON. Fields of the body that are None are left out."""
        with self._open(method, path, body, self._timeout) as response:
            content = response.read()
        try:
            return json.loads(content)
        except ValueError:
            raise Error(f"{self._address} did not answer {path} with JSON") from None

    @contextmanager
    def _open(
        self, method: str, path: str, body: Mapping[str, object] | None, timeout: float | None
    ) -> Iterator[http.client.HTTPResponse]:
        headers, content = dict(self._headers), None
        if body is not None:
            headers["Content-Type"] = "application/json"
            content = json.dumps({key: value for key, value in body.items() if value is not None}).encode()
        # Unlike urllib, http.client follows no redirect and uses no proxy, so the token goes to one place.
        connection: http.client.HTTPConnection
        if self._url is None:
            connection = _UnixConnection(self._address, timeout)
        elif self._tls:
            connection = http.client.HTTPSConnection(self._url.netloc, timeout=timeout, context=self._tls)
        else:
            connection = http.client.HTTPConnection(self._url.netloc, timeout=timeout)
        try:
            connection.request(method, (self._url.path.rstrip("/") if self._url else "") + path, content, headers)
            with connection.getresponse() as response:
                if response.status != http.client.OK:
                    raise _refusal(response)
                yield response
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"no answer from the daemon at {self._address}: {error}") from error
        finally:
            connection.close()

    def _lease(self, lease: Mapping[str, Any]) -> Lease:
        until = _parse_time(lease["until"])
        return Lease(lease["id"], lease["owner"], lease["nodes"], until, lease["shared"], lease["reason"], self)

    def _oldest_lease(self, nodename: str) -> _NodeLease | None:
        return min(self.get_node_info(nodename)["leases"], key=lambda lease: lease["id"], default=None)


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float | None) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


def _refusal(response: http.client.HTTPResponse) -> Refused:
    try:
        return Refused(response.status, json.load(response)["error"])
    except (ValueError, KeyError, TypeError):
        return Refused(response.status, f"HTTP {response.status} {response.reason}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_list(nodes: str | Sequence[str]) -> str:
    # To some calls an empty list means every node.
    if not nodes:
        raise ValueError("name at least one node")
    return nodes if isinstance(nodes, str) else ",".join(nodes)


def _node_path(name: str) -> str:
    return "/v1/nodes/" + quote(name, safe="")


def _kind(dep_type: str) -> str:
    # ClusterNap's scripts write these in capitals.
    if dep_type.lower() not in ("run", "on", "off"):
        raise ValueError(f"a need's kind is run, on or off, not {dep_type!r}")
    return dep_type.lower()


def _parse_time(text: str) -> datetime:
    # Before Python 3.11, fromisoformat reads neither Z nor nanoseconds.
    return datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
