"""The training loop, and the losses that it minimises."""
