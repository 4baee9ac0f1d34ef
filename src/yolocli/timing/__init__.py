"""How fast a detector is on this machine."""
