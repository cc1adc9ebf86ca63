"""One trial of an open visit, and the two ways to create one: recording and importing."""

from collections.abc import Iterator
from dataclasses import dataclass

from footfall.drivers.camera.jpeg import JpegFrame
from footfall.drivers.errors import InputError
from footfall.drivers.frames import MatFrames
from footfall.drivers.readers.hints import NO_HINTS, Hints
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.measures.standing import find_standing_bouts
from footfall.ui.clinic.recorder import RecordedTrial
from footfall.ui.clinic.store import Trial, TrialKind, Visit
from footfall.ui.clinic.trial_video import TrialVideo
from footfall.ui.corrections import write_corrections
from footfall.ui.review.session import ReviewEntry, ReviewSession

MAX_FULL_STEP_COUNT = 100
"""Each correction measures its whole trial again, so a longer trial shows no regional measures."""
MAX_IMPORTED_VIDEO_BYTES = 2**28
"""The JPEG frames of an imported recording are held in memory up to this size: minutes at 640 x 480."""


@dataclass(slots=True, eq=False)
class TrialSession:
    trial: Trial
    review: ReviewSession | None
    error_message: str = ""
    """Why `review` is None."""
    video: TrialVideo | None = None
    """In memory. None until `load_video` has read a video that was kept."""

    @classmethod
    def from_trial(cls, trial: Trial, video: TrialVideo | None = None) -> TrialSession:
        try:
            return cls(
                trial,
                ReviewSession(trial.walk, NO_HINTS, max_full_step_count=MAX_FULL_STEP_COUNT),
                video=video,
            )
        except InputError as error:
            return cls(trial, None, str(error))

    @property
    def entries(self) -> list[ReviewEntry]:
        return self.review.entries if self.review else []

    @property
    def has_video(self) -> bool:
        return self.video is not None or self.trial.video_path.exists()

    def load_video(self) -> TrialVideo | None:
        if self.video is None and self.has_video:
            self.video = TrialVideo.from_trial(self.trial)
        return self.video

    def keep_video(self) -> None:
        """Write the video, and use the file from now on, so that the window shows what the commands read."""
        if self.video and not self.trial.video_path.exists():
            self.video.write_file(self.trial)
            if self.trial.video_path.exists():
                self.video = TrialVideo.from_trial(self.trial)


def save_recorded_trial(visit: Visit, recorded: RecordedTrial) -> TrialSession:
    trial = visit.add_trial(recorded.kind, recorded.mat)
    return TrialSession.from_trial(trial, TrialVideo(recorded.video) if recorded.video else None)


def import_trial(visit: Visit, walk: WalkFiles, hints: Hints) -> TrialSession:
    """Copy `walk` into `visit` as a walk file with its corrections. The source is not changed.

    The video of a station's recording is included. A separate video file is not: it has no common clock.
    """
    source = ReviewSession(walk, hints)
    is_standing = any(find_standing_bouts(entry.step for entry in source.entries if entry.stance))
    video_frames: list[JpegFrame] = []

    def iter_mat_frames() -> Iterator[MatFrames]:
        video_bytes = 0
        for frame in walk.read_frames(hints, video=walk.video is None):
            if isinstance(frame, MatFrames):
                yield frame
            elif video_bytes < MAX_IMPORTED_VIDEO_BYTES and frame.image is not None:
                video_frames.append(JpegFrame.from_video_frame(frame))
                video_bytes += video_frames[-1].jpeg.size

    trial = visit.add_trial(TrialKind.STANDING if is_standing else TrialKind.WALK, iter_mat_frames())
    try:
        write_corrections(trial.path, source.corrections)
    except InputError:  # the uncorrected steps would be in the report, but not in the window
        trial.path.unlink()
        raise
    return TrialSession.from_trial(trial, TrialVideo(video_frames) if video_frames else None)
