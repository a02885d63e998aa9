"""Spark distributions, and jobs that run on them with the built jars."""
