"""The reasons for excluding a step or a gait cycle from recognition or enrolment."""

from enum import StrEnum


class SampleProblem(StrEnum):
    """One type covers both modalities, because msgspec cannot decode a union of string enums."""

    # Steps. STANDING_STILL also applies to gait clips.
    NO_TIME_AXIS = "a peak image with no time axis"
    PARTIAL_STEP = "partial step"
    STANDING_STILL = "standing still"
    CONTACT_TOO_SHORT = "too brief a contact"
    NOT_FOOT_SHAPED = "not shaped like a foot"
    CONCURRENT_WALKER_ON_MAT = "someone else was on the mat"
    # Gait clips
    INCOMPLETE_CYCLE = "half a cycle"
    CONCURRENT_WALKER_IN_VIEW = "two people in view"
    NOT_SIDE_VIEW = "not walking across the view"
    PARTLY_OUT_OF_VIEW = "partly out of view"
    FRAME_RATE_TOO_LOW = "too few frames a second"
    # Why usable gait cycles named nobody
    OBLIQUE_VIEW = "an oblique view"
    SINGLE_CYCLE = "only one gait cycle"
    WEAK_GAIT_MATCH = "a weak match on video"
    # Enrolment only
    CONCURRENT_WALKER = "not alone"
    OUTLIER = "unlike the other steps"
    LIKE_OTHER_PERSON = "like another enrolled person"
    ALREADY_ENROLLED = "already enrolled"
