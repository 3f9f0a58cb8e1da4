"""Decisions from data: off-policy estimates, replay and stopping rules."""
