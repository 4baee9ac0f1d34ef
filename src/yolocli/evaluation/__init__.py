"""Accuracy of a detector on labelled pictures."""
