"""Networks as tables of layers, their builder, and the files that hold their weights."""
