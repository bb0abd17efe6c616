"""An adapter and a driver that play scripted attempts on a fake clock."""

from asyncio import CancelledError
from collections import deque
from dataclasses import dataclass
from math import inf

from langchain_routing.core.failures import Failure
from langchain_routing.engine.driver import Driver, keep
from langchain_routing.engine.exchange import Exchange


class ProviderError(Exception):
    def __init__(self, failure):
        self.failure = failure


def classify(error):
    return getattr(error, "failure", None)


@dataclass(frozen=True)
class Script:
    """Chunks as (seconds before it, is it output), and then the end or a failure."""

    chunks: tuple[tuple[float, bool], ...] = ((0, True),)
    last_gap: float = 0
    failure: Failure | None = None


class Play:
    """One attempt's items. Each word names its attempt, so that a splice shows."""

    def __init__(self, exchange, flight, script):
        self.exchange, self.flight, self.script = exchange, flight, script
        name = f"{flight.route.name}{len(exchange.plays)}"
        self.chunks = [f"{name}.{n} " * is_output for n, (_, is_output) in enumerate(script.chunks)]
        self.text = "".join(self.chunks)
        self.gaps = deque([*(gap for gap, _ in script.chunks), script.last_gap])
        self.due = flight.started + self.gaps.popleft()
        self.is_over = False
        self.error = None

    def __iter__(self):
        return self

    def __next__(self):
        while True:
            try:
                self.exchange.pass_until(self.due)
            except CancelledError:
                self.close()
                raise
            if (item := self.step()) is not None:
                return item

    def step(self):
        """Play the event that is due, and return its item if it has one."""
        if self.is_over:
            raise StopIteration
        if self.gaps:
            self.due += self.gaps.popleft()
            return self.deliver(self.chunks.pop(0))
        self.is_over = True
        if self.script.failure:
            self.error = ProviderError(self.script.failure)
            raise self.error
        return self.text if self.exchange.whole else None

    def deliver(self, chunk):
        if not self.exchange.whole:
            return chunk
        if self.flight.wants_progress:
            self.flight.heard(bool(chunk))
        if self.exchange.is_watched and chunk and self.flight.commit():
            self.exchange.shown.append(chunk)
        return None

    def close(self):
        self.is_over = True


class ScriptedExchange(Exchange):
    """Plays each route's scripts in turn. A "watched" call is an `invoke` inside an agent."""

    def __init__(self, scripts, way):
        self.scripts = scripts
        self.whole, self.is_watched = way != "stream", way == "watched"
        self.plays, self.shown = [], []

    def start(self, flight):
        scripts = self.scripts[flight.route.name]
        tries = sum(play.flight.route is flight.route for play in self.plays)
        self.plays.append(Play(self, flight, scripts[tries % len(scripts)]))
        return self.plays[-1]

    def astart(self, flight):
        return AsyncPlay(self.start(flight))

    def is_output(self, item):
        return bool(item)

    def pass_until(self, moment):
        """With a real driver, no time passes."""


class AsyncPlay:
    def __init__(self, play):
        self.play = play

    def __aiter__(self):
        return self

    async def __anext__(self):
        if (item := next(self.play, None)) is None:
            raise StopAsyncIteration
        return item

    async def aclose(self):
        self.play.close()


class FakeDriver(Driver):
    """Never suspends. Waking, closing and the user's code each take `lag`, so races happen."""

    def __init__(self, clock, exchange, lag=0, cancel_after=inf):
        self.clock, self.exchange, self.lag = clock, exchange, lag
        self.cancel_at = clock() + cancel_after
        self.was_cancelled = self.is_woken = False
        exchange.pass_until = self.pass_until

    async def call(self, hook, *args):
        return await self.resolve(hook.sync(*args))

    async def resolve(self, result):
        self.pass_until(self.clock() + self.lag)
        return result

    async def read(self, flight, exchange):
        flight.items = flight.items or exchange.start(flight)
        flight.reader = "background" if flight.supervised else None
        while not flight.supervised and self._read_one(flight, flight.items.__next__):
            pass

    async def close(self, flight, exchange, error):
        if flight.items:
            flight.items.close()
        reader, flight.reader = flight.reader, None
        if reader:
            self.pass_until(self.clock() + self.lag)

    async def wait(self, seconds):
        self.pass_until(self.clock() + seconds, until_woken=True)
        self.pass_until(self.clock() + self.lag)
        self.is_woken = False

    def wake(self):
        self.is_woken = True

    async def sleep(self, seconds):
        self.pass_until(self.clock() + seconds)

    def pass_until(self, moment, until_woken=False, is_cancellable=True):
        """Move the clock on, and play the background attempts meanwhile."""
        cancel_at = self.cancel_at if is_cancellable and not self.was_cancelled else inf
        while not (until_woken and self.is_woken):
            reading = [play for play in self.exchange.plays if play.flight.reader]
            play = min(reading, key=lambda play: play.due, default=None)
            soonest = min(moment, cancel_at, play.due if play else inf)
            assert soonest < inf, "The request would wait for ever."
            self.clock.now = max(self.clock(), soonest)
            if soonest == cancel_at:
                self.was_cancelled = True
                raise CancelledError
            if play is None or play.due > soonest:
                return
            if not self._read_one(play.flight, play.step):
                play.flight.reader = None
                self.wake()

    def _read_one(self, flight, step):
        """Say whether to read on."""
        try:
            item = step()
            return item is None or not keep(flight, self.exchange, item)
        except StopIteration:
            pass
        except (ProviderError, CancelledError) as error:
            flight.error = error
        flight.ended_at = self.clock()
        return False
