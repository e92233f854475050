"""The page's files, and its sockets.

A browser asks, and gets one answer with the newest that there is. So nothing queues for a slow
browser, and it can bound the age of an answer by its own clock: see page/link.js.
"""

import asyncio
import logging
import socket
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from importlib.resources import files
from pathlib import PurePath

from aiohttp import WSMsgType, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from airwatch.core.encoding import to_json
from airwatch.outputs.web.access import Gate
from airwatch.outputs.web.cameras import Cameras, CameraView
from airwatch.outputs.web.feed import Feed
from airwatch.outputs.web.pictures import Pictures, PictureView

log = logging.getLogger(__name__)

MAX_VIEWERS = 8  # of the picture, and of each camera
MAX_STRANGERS = 64  # connections that are not viewers; the oldest makes way
STALL_S = 10.0  # a viewer that has neither asked nor read for this long is dropped
WRONG_TOKEN, FULL, NO_CAMERA = 4401, 4429, 4404  # how a socket is closed

_MAX_ASK_BYTES = 1024
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "airwatch",
    "X-Content-Type-Options": "nosniff",
}

# A malformed request is its sender's concern. In the log it could be a flood, or hold anything.
log.addFilter(lambda record: not isinstance((record.exc_info or (None, None))[1], HttpProcessingError))


class Site:
    def __init__(self, gate: Gate, feed: Feed) -> None:
        self._gate, self._feed = gate, feed
        self._pictures, self._cameras = Pictures(feed), Cameras(feed)
        self._files = {
            file.name: (file.read_bytes(), kind)
            for file in files(__package__).joinpath("page").iterdir()
            if (kind := _TYPES.get(PurePath(file.name).suffix))
        }
        self._viewers: dict[object, str | None] = {}  # the camera that each connection watches, if any

    async def serve(self, listener: socket.socket, until: Callable[[], Awaitable[object]]) -> None:
        app = web.Application(middlewares=[self._check], client_max_size=_MAX_ASK_BYTES)
        app.router.add_get("/feed", self._socket)
        app.router.add_get("/feed/{camera}", self._socket)
        app.router.add_get("/{name:[^/]*}", self._file)
        app.on_response_prepare.append(_add_headers)
        runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.1)
        await runner.setup()
        server = runner.server
        assert server

        def accept() -> asyncio.Protocol:
            strangers = [c for c in server.connections if c.transport and c not in self._viewers]
            for connection in strangers[: -MAX_STRANGERS + 1]:
                assert connection.transport
                connection.transport.abort()
            return server()

        listening = await asyncio.get_running_loop().create_server(accept, sock=listener)
        try:
            await until()
        finally:
            listening.close()
            await runner.cleanup()

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not self._gate.knows_host(host):
            raise web.HTTPForbidden(text="airwatch does not answer to this name; add it to `hosts`.\n")
        if not self._gate.knows_origin(request.headers.get("Origin"), host):
            raise web.HTTPForbidden(text="airwatch answers only its own page.\n")
        return await handler(request)

    async def _file(self, request: web.Request) -> web.Response:
        if not (file := self._files.get(request.match_info["name"] or "index.html")):
            raise web.HTTPNotFound
        return web.Response(body=file[0], content_type=file[1], charset="utf-8")

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        squeeze = "camera" not in request.match_info  # a JPEG gets no smaller
        line = web.WebSocketResponse(compress=squeeze, max_msg_size=_MAX_ASK_BYTES, timeout=1)
        await line.prepare(request)
        try:
            async with asyncio.timeout(STALL_S) as patience:
                await self._converse(request, line, patience)
        except (TimeoutError, ConnectionError):
            if request.transport:
                request.transport.abort()
        return line

    async def _converse(
        self, request: web.Request, line: web.WebSocketResponse, patience: asyncio.Timeout
    ) -> None:
        """The first ask holds the token. It is in no address or header, and so in no log or history."""
        camera, ask = request.match_info.get("camera"), await line.receive()
        if ask.type != WSMsgType.TEXT:
            return
        if refusal := self._refusal(ask.data, camera):
            await line.close(code=refusal)
            return
        with ExitStack() as held:
            self._viewers[request.protocol] = camera
            held.callback(self._viewers.pop, request.protocol)
            held.enter_context(self._feed.watched())
            view: PictureView | CameraView = (
                held.enter_context(self._cameras.watched(camera)) if camera else PictureView(self._pictures)
            )
            while ask.type == WSMsgType.TEXT:
                asked_s = time.monotonic()
                patience.reschedule(asyncio.get_running_loop().time() + STALL_S)
                head, body = await view.answer()
                head["held_s"] = time.monotonic() - asked_s
                await line.send_bytes(b"\n".join((to_json(head), body)))
                ask = await line.receive()

    def _refusal(self, token: str, camera: str | None) -> int | None:
        if not self._gate.knows_token(token):
            return WRONG_TOKEN
        if camera and camera not in self._cameras:
            return NO_CAMERA
        return FULL if Counter(self._viewers.values())[camera] >= MAX_VIEWERS else None


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
