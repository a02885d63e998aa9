"""Concurrent writers, crashes and long runs. docs/stress.md describes each scenario."""
