"""Learning from walks that a card confirmed. `footfall.processing.learning` has the rules."""
