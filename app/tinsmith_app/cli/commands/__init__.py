"""Declarations only, so that `--help` is quick: a command imports its work when it runs."""
