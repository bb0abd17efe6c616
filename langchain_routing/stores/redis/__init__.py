"""Pins and open circuits that replicas share through Redis."""
