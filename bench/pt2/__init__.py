"""Real models through `.pt2` files and the command line, checked in PyTorch."""
