"""The decisions: plain objects that take a clock and do no I/O."""
