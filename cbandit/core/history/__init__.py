"""Who learned what, so that the evidence of several workers is merged exactly once."""
