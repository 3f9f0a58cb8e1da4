"""From users' arguments to C: numbers, columns and labels."""
