"""Majority votes. Ballots are listed in the routes' order, which breaks ties."""

from collections import Counter
from collections.abc import Hashable, Sequence


def winner(ballots: Sequence[Hashable]) -> tuple[int, int]:
    """Return the position of the first ballot for the leading answer, and its number of votes."""
    answer, votes = Counter(ballots).most_common(1)[0]
    return ballots.index(answer), votes


def is_decided(ballots: Sequence[Hashable], outstanding: int) -> bool:
    """Say whether the leading answer wins whatever the `outstanding` ballots hold."""
    first, second, *_ = [votes for _, votes in Counter(ballots).most_common(2)] + [0, 0]
    return first > second + outstanding
