"""Closes the connection that another thread is blocked on.

No provider's sync client can be cancelled, and none shows its socket before the headers arrive.
They all block in the standard library or in httpcore, so the socket is read from that thread's
innermost frame. Shutting it down ends the read, and the client then discards the connection.
"""

import atexit
import gc
import socket
import sys
import threading
from contextlib import suppress
from threading import RLock, Thread
from time import monotonic
from types import FrameType

_SOCKET_MODULES = {"socket", "ssl", "httpcore._backends.sync", "httpcore2._backends.sync"}
FIRST_POLL = 0.005
LAST_POLL = 0.5
EXIT_GRACE = 0.25
_POLLER = "routing-hang-up"

_collector_lock = RLock()


def hang_up(thread: Thread) -> None:
    """Shut down each socket that `thread` waits on until it ends, since a client may retry."""
    _shut_down(thread)
    Thread(target=_poll, args=(thread,), name=_POLLER, daemon=True).start()


@atexit.register
def _let_unwind() -> None:
    """A daemon thread that is in native code, such as pydantic's, aborts an exiting process."""
    deadline = monotonic() + EXIT_GRACE
    for thread in threading.enumerate():
        if thread.name == _POLLER and thread.is_alive():
            thread.join(max(0.0, deadline - monotonic()))


def _poll(thread: Thread) -> None:
    pause = FIRST_POLL
    while thread.is_alive():
        thread.join(pause)
        _shut_down(thread)
        pause = min(2 * pause, LAST_POLL)


def _innermost_frame(thread: Thread) -> FrameType | None:
    # Early releases of Python 3.11 deadlock if the collector runs in this call (gh-106883).
    with _collector_lock:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return sys._current_frames().get(thread.ident or 0)
        finally:
            if was_enabled:
                gc.enable()


def _shut_down(thread: Thread) -> None:
    frame = _innermost_frame(thread) if thread.is_alive() else None
    # The id of a thread that has ended may belong to another by now.
    if frame is None or not thread.is_alive() or _module(frame) not in _SOCKET_MODULES:
        return
    if _is_multiplexed(frame):
        return
    for local in list(frame.f_locals.values()):
        connection = getattr(local, "_sock", local)
        if isinstance(connection, socket.socket):
            with suppress(OSError):
                # `SSLSocket.shutdown` would also drop the TLS state from under the reader.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _is_multiplexed(frame: FrameType | None) -> bool:
    """An HTTP/2 connection also carries other callers' requests."""
    while frame is not None:
        if _module(frame).endswith(".http2"):
            return True
        frame = frame.f_back
    return False


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
