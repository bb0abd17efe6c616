"""`python -m langchain_routing` is the `langchain-routing` command."""

from langchain_routing.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
