"""What families of policies share. On these bases alone, every policy is complete and right."""
