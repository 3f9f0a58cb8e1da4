"""Which arm wins, and by how much: `report`, and the steps behind it."""
