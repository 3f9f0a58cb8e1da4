"""What a policy holds: declared fields, arm statistics, their decay, and its lock."""
