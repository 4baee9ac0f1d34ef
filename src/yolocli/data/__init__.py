"""Labelled pictures: readers for each layout, and augmentation."""
