"""Run policies against environments."""
