"""The camera's speed, the gait model's speed, and recognition from real video (KTH, in ../shared/data).

Arguments select parts: speed, views, real, calibration.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import functools
import itertools
import sys
import time
import zlib

import cv2
import numpy as np
from common import DATA, measure_call, print_row

from footfall.drivers import read
from footfall.drivers.common import codec
from footfall.drivers.frames import VideoFrame
from footfall.hardware_sim.people import person
from footfall.hardware_sim.rendering.mannequin_video import MannequinWalker, render_mannequin_video
from footfall.hardware_sim.scene import Scene
from footfall.hardware_sim.walks import walk
from footfall.processing.gait.model import GaitModel, build_gait_template
from footfall.processing.gait.stage import GaitStage
from footfall.processing.recognition.scoring.tail import fit_tail
from footfall.processing.recognition.settings import DEFAULT_THRESHOLD

KTH = DATA / "kth"
SCENES = "d1", "d3", "d4"


def measure_call_ms(function, *args):
    duration_s, result = measure_call(function, *args, clock=time.process_time)
    return 1e3 * duration_s, result


def extract_cycles(frames):
    stage = GaitStage()
    gaits = [gait for frame in frames for gait in stage.push(frame)[1]] + stage.flush()
    return [gait for gait in gaits if not gait.clip.problem]


def build_template(passes):
    return build_gait_template([np.array([gait.features for gait in gaits]) for gaits in passes if gaits])


def measure_stage(name, images):
    stage, subtractor = GaitStage(), cv2.createBackgroundSubtractorMOG2()
    results = [
        measure_call_ms(stage.push, VideoFrame(time_s=i / 30, image=image)) for i, image in enumerate(images)
    ]
    times_ms = np.array([time_ms for time_ms, _ in results])
    peer_ms = np.mean([measure_call_ms(subtractor.apply, image)[0] for image in images[:60]][10:])
    has_person = [tracking.people > 0 for _, (tracking, _) in results]
    mean_ms = times_ms[has_person].mean() if any(has_person) else times_ms.mean()
    print_row(f"640 x 480, {name}: mean ms a frame", mean_ms, f"OpenCV's MOG2 alone {peer_ms:.1f}")
    if any(has_person):
        print_row("  the slowest frame, which ends a cycle: ms", times_ms.max())


def measure_speed():
    rng, scene = np.random.default_rng(0), Scene()
    frames = list(walk(person(0), rng).video(scene))
    measure_stage("a simulated walker", [frame.image for frame in frames])
    measure_stage("nobody in view", [scene.render_background(i / 30, rng) for i in range(300)])
    indoors = [frame.image for path in sorted(KTH.glob("*/d4_*"))[:4] for frame in read_video_frames(path)]
    if indoors:
        measure_stage("a real walker, enlarged", [cv2.resize(image, (640, 480)) for image in indoors])
    gaits = extract_cycles(frames)
    print_row(
        "a stored cycle, compressed: kB",
        len(zlib.compress(b"".join(codec.encode_value(gaits[0].clip)))) / 1e3,
    )
    template = build_template([gaits])
    for person_count in (10, 10_000):
        templates = [
            template + rng.standard_normal(len(template), np.float32) / 200 for _ in range(person_count)
        ]
        time_ms, model = measure_call_ms(GaitModel.fit, templates)
        print_row(f"{person_count} random templates: ms to fit", time_ms)
        print_row(
            "  ms to score a walk", min(measure_call_ms(model.compute_scores, gaits)[0] for _ in range(5))
        )


def score_passes(passes, names, enrolled, tested):
    """Yield the subject of each `tested` pass, and its scores against the gallery of `names`."""
    model = GaitModel.fit([build_template([passes[name][stem] for stem in enrolled]) for name in names])
    for name, subject_passes in passes.items():
        for stem in (stem for stem in tested if stem in subject_passes):
            scores = model.compute_scores(subject_passes[stem])
            yield name, dict(zip(names, [] if scores is None else scores, strict=False))


def measure_rank1(passes, title, protocols):
    hits, non_mated_scores = {name: [] for name in passes}, []
    for enrolled, tested in protocols:
        for name, scores in score_passes(
            passes, [n for n in passes if enrolled[0] in passes[n]], enrolled, tested
        ):
            hits[name].append(max(scores, key=scores.get, default=None) == name)
            non_mated_scores += [score for other, score in scores.items() if other != name]
    overall, tuned, held_out = (
        100 * np.concatenate(list(hits.values())[half]).mean() for half in np.s_[:, ::2, 1::2]
    )
    print_row(f"{title}: rank-1 %", overall, f"tuning half {tuned:.0f}, other half {held_out:.0f}")
    print_row("  the highest score of a wrong person", max(non_mated_scores), f"under {DEFAULT_THRESHOLD:g}")


def measure_calibration(passes):
    """Fit each measure's tail to the strangers of each half of the people."""
    rng = np.random.default_rng(0)
    for title, subjects in (("tuning half", list(passes)[::2]), ("other half", list(passes)[1::2])):
        top_scores, counts = [], []
        for enrolled, tested, count in itertools.product(SCENES, SCENES, (2, 4, 6)):
            candidates = [name for name in subjects if f"{enrolled}_1" in passes[name]]
            names = rng.choice(candidates, count, replace=False)
            stems = list_stems(enrolled, "12")
            model = GaitModel.fit([build_template([passes[name][stem] for stem in stems]) for name in names])
            for name, stem in itertools.product(sorted({*subjects} - {*names}), list_stems(tested)):
                if gaits := passes[name].get(stem):
                    measures = model.compare_descriptor(np.mean([gait.features for gait in gaits], 0))
                    top_scores.append([values.max() for values in measures])
                    counts.append(count)
        for measure, scores in zip(("similarity", "closeness"), np.transpose(top_scores), strict=True):
            print(f"{title}, {measure}: {fit_tail(scores, counts, None)}")


def measure_fpir(passes, person_count):
    rng, identified, false_positives = np.random.default_rng(0), [], []
    for scene in SCENES * 6:
        names = rng.choice(
            [name for name in passes if f"{scene}_1" in passes[name]], person_count, replace=False
        )
        for name, scores in score_passes(passes, names, list_stems(scene, "12"), list_stems(scene, "34")):
            if name in names:
                identified.append(scores.get(name, 0) >= DEFAULT_THRESHOLD)
            else:
                false_positives.append(max(scores.values(), default=0) >= DEFAULT_THRESHOLD)
    note = f"enrolled people named {100 * np.mean(identified):.0f}%"
    print_row(
        f"camera alone, {person_count} enrolled from two passes: strangers named %",
        100 * np.mean(false_positives),
        note,
    )


def list_stems(scene, numbers="1234"):
    return [f"{scene}_{number}" for number in numbers]


def read_video_frames(path):
    video = read(path)
    return [VideoFrame(time_s=t, image=image) for t, image in zip(video.time_s, video.images, strict=True)]


def measure_views():
    """Enrol mannequins side on, and test them at other angles, in scenes that training has not seen."""
    rng, seeds = np.random.default_rng(0), range(10**9, 10**9 + 6)

    def extract_pass(seed, heading_deg, room):
        return extract_cycles(
            render_mannequin_video([MannequinWalker(seed)], rng, heading_deg=heading_deg, room=room)
        )

    outcomes = {angle: [] for angle in (0, 30, 45)}
    for room in range(4):
        enrolments = {seed: [extract_pass(seed, heading, room) for heading in (0, 180)] for seed in seeds}
        names = [seed for seed in seeds if any(enrolments[seed])]
        model = GaitModel.fit([build_template(enrolments[seed]) for seed in names])
        for (index, seed), angle in itertools.product(enumerate(names), outcomes):
            scores = model.compute_scores(extract_pass(seed, angle * rng.choice([-1, 1]), room))
            is_first = scores is not None and scores.argmax() == index
            outcomes[angle].append(
                (scores is not None, is_first, is_first and scores[index] >= DEFAULT_THRESHOLD)
            )
    for angle, rows in outcomes.items():
        has_cycle, is_first, is_named = 100 * np.mean(rows, 0)
        print_row(
            f"mannequins at {angle} degrees: with a cycle %",
            has_cycle,
            f"first {is_first:.0f}%, named {is_named:.0f}%",
        )


def measure_stability():
    """Print how often a change of format keeps the number of cycles."""
    changes = {
        "half the frame rate": lambda frames: frames[::2],
        "JPEG quality 30": lambda frames: convert_frames(frames, compress_image),
        "portrait": lambda frames: convert_frames(
            frames, lambda image: np.pad(image, ((120, 44), (0, 0)), "edge")
        ),
    }
    videos = [read_video_frames(path) for path in sorted(KTH.glob("*/d4_1.mp4"))]
    counts = np.array([len(extract_cycles(frames)) for frames in videos])
    for title, change in changes.items():
        differences = np.abs([len(extract_cycles(change(frames))) for frames in videos] - counts)
        print_row(
            f"{title}: the same number of cycles %",
            100 * np.mean(differences == 0),
            f"at most {differences.max()} apart",
        )


def convert_frames(frames, convert_image):
    return [VideoFrame(time_s=frame.time_s, image=convert_image(frame.image)) for frame in frames]


def compress_image(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], cv2.IMREAD_GRAYSCALE)


@functools.cache
def load_real_passes():
    return {
        directory.name: {
            path.stem: extract_cycles(read_video_frames(path)) for path in directory.glob("*.mp4")
        }
        for directory in sorted(KTH.iterdir())
    }


def measure_real_video(passes):
    print_row(
        "real passes that give a cycle %",
        100 * np.mean([bool(g) for p in passes.values() for g in p.values()]),
    )
    measure_rank1(
        passes, "same scene", [(list_stems(scene, "12"), list_stems(scene, "34")) for scene in SCENES]
    )
    measure_rank1(passes, "outdoors to indoors", [(list_stems("d1"), list_stems("d4"))])
    measure_rank1(passes, "other clothes", [(list_stems("d1"), list_stems("d3"))])
    measure_rank1(passes, "other clothes and outdoors to indoors", [(list_stems("d3"), list_stems("d4"))])
    measure_rank1(passes, "other clothes and indoors to outdoors", [(list_stems("d4"), list_stems("d3"))])
    for person_count in (1, 3, 6, 12):
        measure_fpir(passes, person_count)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    parts = set(sys.argv[1:]) or {"speed", "views", "real", "calibration"}
    if not KTH.is_dir():
        print("No real video in ../shared/data/kth: its rows are skipped.")
        parts -= {"real", "calibration"}
    if "speed" in parts:
        measure_speed()
    if "views" in parts:
        measure_views()
    if "real" in parts:
        measure_real_video(load_real_passes())
        measure_stability()
    if "calibration" in parts:
        measure_calibration(load_real_passes())
