"""Counts the people who pass the mat, from their paths in the camera's view."""

from collections.abc import Collection, Mapping

from footfall.processing.gait.clip import WalkerPath
from footfall.processing.tracking.settings import CameraAssociationSettings


def find_passing_tracks[Track](
    paths: Mapping[Track, WalkerPath], mat_time_s: float, settings: CameraAssociationSettings
) -> list[Track]:
    """Return one track for each person who passes the mat in the direction of the walker who is on it.

    The camera's view is not calibrated, so the mat is taken to be where the foremost person was at
    `mat_time_s`. The people who cross a line there are counted. A lone walker crosses it once, even if their
    track was split, and someone who walks the other way or further off is not counted.
    """
    margin_s = settings.path_extrapolation_s
    present = [
        path for path in paths.values() if path.start_s - margin_s <= mat_time_s <= path.end_s + margin_s
    ]
    if not present:
        return []
    velocity = _compute_velocity(
        min(present, key=lambda path: abs(path.start_s + path.end_s - 2 * mat_time_s))
    )
    direction = velocity / abs(velocity)
    gate = _find_foremost_position(present, direction, mat_time_s, settings)
    crossings: dict[Track, complex] = {}
    for track, path in paths.items():
        relative_velocity = _compute_velocity(path) / direction
        if relative_velocity.real < settings.min_direction_cosine * abs(relative_velocity):
            continue
        crossing_s = (
            path.start_s + ((gate - complex(*path.start_position)) / direction).real / relative_velocity.real
        )
        lateral_offset = ((_compute_position(path, crossing_s) - gate) / direction).imag
        crossing = complex(abs(velocity) * (crossing_s - mat_time_s), lateral_offset)
        if (
            path.start_s - margin_s <= crossing_s <= path.end_s + margin_s
            and abs(crossing_s - mat_time_s) <= settings.max_following_s
            and abs(lateral_offset) <= settings.max_lateral_offset
            and all(
                _are_distinct(crossing - other, path, paths[key], settings)
                for key, other in crossings.items()
            )
        ):
            crossings[track] = crossing
    return list(crossings)


def _find_foremost_position(
    paths: Collection[WalkerPath], direction: complex, time_s: float, settings: CameraAssociationSettings
) -> complex:
    velocities = {path: _compute_velocity(path) / direction for path in paths}
    aligned = [
        path
        for path in paths
        if velocities[path].real >= settings.min_direction_cosine * abs(velocities[path])
    ]
    return max(
        (_compute_position(path, time_s) for path in aligned),
        key=lambda position: (position / direction).real,
    )


def _are_distinct(
    offset: complex, first: WalkerPath, second: WalkerPath, settings: CameraAssociationSettings
) -> bool:
    """Return whether two paths that cross the line `offset` apart cannot be parts of one person's."""
    are_simultaneous = (
        min(first.end_s, second.end_s) - max(first.start_s, second.start_s) > settings.path_extrapolation_s
    )
    return (
        abs(offset) >= settings.min_simultaneous_separation
        if are_simultaneous
        else abs(offset.real) >= settings.min_consecutive_separation
    )


def _compute_velocity(path: WalkerPath) -> complex:
    return (complex(*path.end_position) - complex(*path.start_position)) / (path.end_s - path.start_s)


def _compute_position(path: WalkerPath, time_s: float) -> complex:
    return complex(*path.start_position) + _compute_velocity(path) * (time_s - path.start_s)
