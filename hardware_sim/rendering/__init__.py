"""A 2-D articulated body for the walkway's video, and a 3-D mannequin in random scenes for training."""
