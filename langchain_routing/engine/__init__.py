"""The one failover loop, and the two drivers that run it from sync and from async code."""
