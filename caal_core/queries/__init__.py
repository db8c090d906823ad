"""Ways to choose the next rows to label."""
