"""Video frames at the events of a stance, for the report."""

import base64
from enum import StrEnum
from typing import NamedTuple

import cv2

from footfall.drivers.frames import Array, Side

MAX_IMAGE_SIZE_PX = 640


class GaitEvent(StrEnum):
    INITIAL_CONTACT = "initial contact"
    MID_STANCE = "mid-stance"
    TOE_OFF = "toe-off"


class KeyFrame(NamedTuple):
    side: Side
    event: GaitEvent
    image: Array
    """uint8: (height, width) for grey, or (height, width, 3) for BGR."""

    def encode_jpeg(self) -> str:
        """Return the image as a JPEG data URL, at most `MAX_IMAGE_SIZE_PX` wide and high."""
        scale = min(1.0, MAX_IMAGE_SIZE_PX / max(self.image.shape[:2]))
        image = cv2.resize(self.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", image)[1].tobytes()).decode()
