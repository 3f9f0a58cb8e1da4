"""The generator, and exact samplers on it."""
