"""Gait measures of steps, as docs/measures.md defines them."""

from footfall.processing.measures.catalogue import MEASURES
from footfall.processing.measures.summary import Measures, measure

__all__ = ["MEASURES", "Measures", "measure"]
