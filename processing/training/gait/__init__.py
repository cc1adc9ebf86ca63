"""Training of the gait stage's networks and of its within-subject variation model."""
