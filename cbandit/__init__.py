"""Multi-armed bandits with a compiled core."""
