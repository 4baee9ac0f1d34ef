"""A run of `yolo detect` or `yolo webcam`: what to read, where results go, and writing them there."""
