"""The parts that every policy is built from, and the Policy contract."""
