"""The fixed partition of each data set's subjects into a development split and a test split."""

import hashlib

SPLIT_COUNT = 3


def is_test_subject(subject_id: str | int) -> bool:
    """Return whether a subject is in the test split, on which nothing is fitted and no setting is chosen.

    The split holds about a third of any set of subjects, and adding subjects moves nobody.
    """
    return int.from_bytes(hashlib.sha256(str(subject_id).encode()).digest()) % SPLIT_COUNT == 0
