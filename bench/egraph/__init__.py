"""Benchmarks of the e-graph engine."""
