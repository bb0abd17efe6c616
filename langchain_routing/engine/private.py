"""Closes the connection that another thread is blocked on.

No provider's sync client can be cancelled, and none shows its socket before the headers arrive.
They all block in the standard library or in httpcore, so the socket is read from that thread's
innermost frame. Shutting it down ends the read, and the client then discards the connection.
"""

import socket
import sys
from contextlib import suppress
from threading import Thread
from types import FrameType

_SOCKET_MODULES = {"socket", "ssl", "httpcore._backends.sync", "httpcore2._backends.sync"}
FIRST_POLL = 0.005
LAST_POLL = 0.5


def hang_up(thread: Thread) -> None:
    """Shut down the socket that `thread` waits on, now or when it next waits on one."""
    if not _shut_down(thread):
        Thread(target=_poll, args=(thread,), name="routing-hang-up", daemon=True).start()


def _poll(thread: Thread) -> None:
    pause = FIRST_POLL
    while thread.is_alive() and not _shut_down(thread):
        thread.join(pause)
        pause = min(2 * pause, LAST_POLL)


def _shut_down(thread: Thread) -> bool:
    frame = sys._current_frames().get(thread.ident or 0)
    # The id of a thread that has ended may belong to another by now.
    if frame is None or not thread.is_alive() or _module(frame) not in _SOCKET_MODULES:
        return False
    if _is_multiplexed(frame):
        return False
    for local in list(frame.f_locals.values()):
        connection = getattr(local, "_sock", local)
        if isinstance(connection, socket.socket):
            with suppress(OSError):
                # `SSLSocket.shutdown` would also drop the TLS state from under the reader.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
                return True
    return False


def _is_multiplexed(frame: FrameType | None) -> bool:
    """An HTTP/2 connection also carries other callers' requests."""
    while frame is not None:
        if _module(frame).endswith(".http2"):
            return True
        frame = frame.f_back
    return False


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
