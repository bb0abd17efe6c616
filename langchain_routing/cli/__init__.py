"""The `langchain-routing` command. A subcommand's module is imported only when it runs."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from langchain_routing.cli.arguments import parse_arguments
from langchain_routing.cli.failures import Exit, report


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _run(argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain of the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    return code


def _run(argv: Sequence[str] | None) -> Exit:
    arguments = parse_arguments(argv)
    try:
        import_module(f"{__name__}.{arguments.command}").run(arguments)
    except Exception as error:
        if arguments.traceback or isinstance(error, BrokenPipeError):
            raise
        return report(error, as_json=arguments.json)
    return Exit.OK
