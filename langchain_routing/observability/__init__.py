"""Logs, spans, metrics and sinks. None of them holds a prompt, a reply or a key."""
