"""The built-in policies, one family per file."""
