"""Exact fast paths. Each extends a class of `bases`, and draws from the same distribution."""
