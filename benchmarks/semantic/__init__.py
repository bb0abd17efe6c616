"""Accuracy and speed of semantic routing, against semantic-router and the .NET rule."""
