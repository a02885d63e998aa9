"""Drives the Java library from Python, for the interop tests and the stress command."""
