"""`footfall clinic`: patients and visits on disk, and the window in which they are recorded."""
