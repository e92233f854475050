"""A network camera on loopback: RTSP with Basic authentication, and JPEG over RTP (RFC 2435) on the same socket."""

import base64
import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

import cv2

RATE_HZ = 30
_SDP = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 26\r\na=control:video\r\n"
_CHUNK = 1400


def _packets(image, frame, first_seq):
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
    tables = b"".join(jpeg[m.end() + 1 : m.end() + 65] for m in re.finditer(b"\xff\xdb\x00\x43", jpeg))
    scan = jpeg[jpeg.index(b"\xff\xda") + 14 : -2]
    for n, offset in enumerate(range(0, len(scan), _CHUNK)):
        last = offset + _CHUNK >= len(scan)
        rtp = struct.pack(
            ">BBHII", 0x80, 26 | last << 7, (first_seq + n) % 65536, frame * 90000 // RATE_HZ, 1
        )
        rtp += struct.pack(">IBBBB", offset, 1, 255, image.shape[1] // 8, image.shape[0] // 8)
        rtp += (struct.pack(">HH", 0, len(tables)) + tables) * (offset == 0) + scan[offset : offset + _CHUNK]
        yield b"$\0" + struct.pack(">H", len(rtp)) + rtp


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            while line := self.rfile.readline():
                headers = dict(h.decode().strip().split(": ", 1) for h in iter(self.rfile.readline, b"\r\n"))
                if self._answer(method := line.split()[0], headers) and method == b"PLAY":
                    self._play()
                    return

    def _answer(self, method, headers):
        allowed = headers.get("Authorization") == "Basic " + base64.b64encode(self.server.login).decode()
        status, extra, body = "200 OK", "Session: 1\r\n", b""
        if not allowed:
            status, extra = "401 Unauthorized", 'WWW-Authenticate: Basic realm="test"\r\n'
        elif method == b"DESCRIBE":
            extra, body = f"Content-Type: application/sdp\r\nContent-Length: {len(_SDP)}\r\n", _SDP
        elif method == b"SETUP" and "TCP" not in headers["Transport"]:
            status = "461 Unsupported Transport"
        elif method == b"SETUP":
            extra += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
        self.wfile.write(f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{extra}\r\n".encode() + body)
        return allowed

    def _play(self):
        start_ns, seq = time.monotonic_ns(), 0
        for frame in range(self.server.frames):
            self.server.captured_ns[frame] = due_ns = start_ns + frame * 10**9 // RATE_HZ
            time.sleep(max(due_ns - time.monotonic_ns(), 0) / 1e9)
            packets = list(_packets(self.server.picture(frame), frame, seq))
            self.wfile.write(b"".join(packets))
            seq += len(packets)


@contextmanager
def rtsp_camera(picture, login, frames=10_000):
    """Serves `picture(frame)` to whoever gives `login` (b"user:password"), and hangs up after `frames`."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session) as server:
        server.daemon_threads, server.captured_ns = True, {}
        server.picture, server.login, server.frames = picture, login, frames
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
