"""How well a set of prompts was routed."""

from dataclasses import asdict, dataclass, field
from typing import Any

from langchain_routing.core.displayed import Displayed


@dataclass(frozen=True)
class Misroute:
    """A prompt that went astray, and the example that was nearest to it."""

    prompt: str = field(repr=False)
    expected: str
    got: str
    score: float
    nearest: str = field(repr=False)


@dataclass(frozen=True)
class Clash:
    """An example that is nearer to another route's example than to any of its own route."""

    route: str
    example: str = field(repr=False)
    other_route: str
    other_example: str = field(repr=False)
    similarity: float


@dataclass(frozen=True)
class ThresholdPoint:
    """The errors at one fixed `score_threshold`. A rate is `None` where no prompt is of its kind.

    Attributes:
        routed_error: The share of routed prompts that miss their route.
        default_error: The share of default prompts that miss the default.
        balanced_error: The mean of the two.
    """

    threshold: float
    routed_error: float | None
    default_error: float | None
    balanced_error: float


@dataclass(frozen=True)
class Evaluation(Displayed):
    """The result of `evaluate`. Rates lie between 0 and 1.

    Attributes:
        count: How many prompts were routed.
        leave_one_out: They were the examples themselves, each left out in turn.
        accuracy: The share that reached the right route, under the present settings.
        balanced_error: As in `ThresholdPoint`, under the present settings.
        accuracy_by_route: For each route that has prompts.
        confusion: `confusion[expected][got]` is a count.
        misroutes: The worst, most confident first.
        clashes: The worst, most alike first.
        threshold: The present threshold: its median, where it differs between prompts.
        best_threshold: The `score_threshold` with the least balanced error. `None` unless there
            are both routed and default prompts, since either kind alone favours an extreme.
        best_balanced_error: The error at that threshold.
        curve: The errors over the whole range of thresholds, in rising order.
    """

    count: int
    leave_one_out: bool
    accuracy: float
    balanced_error: float
    accuracy_by_route: dict[str, float]
    confusion: dict[str, dict[str, int]] = field(repr=False)
    misroutes: list[Misroute] = field(repr=False)
    clashes: list[Clash] = field(repr=False)
    threshold: float
    best_threshold: float | None
    best_balanced_error: float | None
    curve: list[ThresholdPoint] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON. It quotes the misrouted prompts."""
        return asdict(self)

    def _view(self) -> Any:
        from langchain_routing.display import EvaluationView

        return EvaluationView(self)
