"""Divergences, tails and integrals."""
