"""Data structures that make a round sublinear in the number of arms."""
