"""How every policy selects and learns. Only this package sees the state in internals.pxd."""
