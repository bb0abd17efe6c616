"""Gets a semantic policy ready before a command's first prompt."""

from langchain_routing.cli.failures import CommandError, describe
from langchain_routing.policies import Semantic


def warm_up(policy: Semantic) -> None:
    """Embed the examples, however long a first download takes."""
    try:
        policy.matcher.warm_up()
    except ImportError:
        raise
    except Exception as error:
        hint = "A local model needs the network once, and a hosted one needs its key."
        raise CommandError(f"The embedder failed: {describe(error)} {hint}") from error
