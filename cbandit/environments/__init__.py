"""Worlds for policies to play in."""
