"""What a notebook shows of routers, decisions, evaluations and attempts."""

from langchain_routing.display.decision import DecisionView
from langchain_routing.display.evaluation import EvaluationView
from langchain_routing.display.timeline import Timeline
from langchain_routing.display.tree import RouteTree

__all__ = ["DecisionView", "EvaluationView", "RouteTree", "Timeline"]
