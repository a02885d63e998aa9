"""Measures merges on S3 with latency, beside pylance. docs/performance.md has the method."""
