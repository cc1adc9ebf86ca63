import numpy as np
import pytest

from footfall.drivers import read
from footfall.drivers.frames import VideoFrame
from footfall.hardware_sim.datasets.pose_dataset import render_pose_samples
from footfall.processing.gait.detection.detector import DETECTOR_PATH
from footfall.processing.gait.features import descriptor, pose
from footfall.processing.gait.model import GaitModel, build_gait_template
from footfall.processing.onnx_network import OnnxNetwork
lazy from footfall.ui.services.training.gait import GaitTraining


def test_the_bundled_network_generalises_to_unseen_walkers():
    network, rng = OnnxNetwork(pose.POSE_NETWORK_PATH.read_bytes()), np.random.default_rng(5)
    leg_indices = [index for index, name in enumerate(pose.JOINTS) if name[:-1] in ("knee", "ankle", "toe")]
    errors_px, ious = [], []
    for samples in (render_pose_samples(10**7 + person, 0, rng) for person in range(12)):
        poses = pose.BodyPoses.from_network(network, *samples[:3])
        errors_px.append(np.abs(poses.joints - samples.joints @ [1, 1j])[:, leg_indices])
        body, truth = poses.body_masks > 0.5, samples.true_masks > 127
        ious.append((body & truth).sum() / (body | truth).sum())
    assert np.median(errors_px) < 1.0
    assert np.median(ious) > 0.8


def test_the_network_tracks_the_legs_of_the_video_simulator(camera):
    poses = pose.estimate_poses(camera.get_gaits(0, 0)[0].clip)
    forward_offsets = (poses.get_joint("ankle") - poses.get_joint("pelvis")).real
    assert np.corrcoef(forward_offsets, np.cos(poses.stride_phase_rad))[0, 1] > 0.85


def test_training_writes_models_that_encode_a_clip(camera, tmp_path):
    pytest.importorskip("torch")
    GaitTraining(tmp_path, size=0.001).train_all()
    detector = OnnxNetwork((tmp_path / DETECTOR_PATH.name).read_bytes())
    assert detector(np.zeros((128, 224, 2))).shape == (7, 16, 28)
    clip = camera.get_gaits(0, 0)[0].clip
    network = OnnxNetwork((tmp_path / pose.POSE_NETWORK_PATH.name).read_bytes())
    poses = pose.BodyPoses.from_network(network, clip.crops, clip.masks, pose.estimate_poses(clip).phase)
    with np.load(tmp_path / descriptor.VARIATION_MODEL_PATH.name) as model:
        assert {name: array.shape for name, array in model.items()} == {
            name: array.shape for name, array in descriptor.load_variation_model().items()
        }
        assert np.linalg.norm(descriptor.compute_descriptor(clip.crops, poses, model)) == pytest.approx(
            1, abs=1e-3
        )


def test_real_walkers_are_identified_in_other_clothes_and_another_scene(camera, real_data):
    def extract_gaits(path):
        video = read(path)
        return camera.run_stage(
            VideoFrame(time_s=n / 25, image=image) for n, image in enumerate(video.images)
        )

    def extract_features(path):
        return np.array([gait.features for gait in extract_gaits(path) if not gait.clip.problem])

    subject_directories = [path.parent for path in sorted(real_data.glob("kth/*/d3_1.mp4"))][:6]
    model = GaitModel.fit(
        [
            build_gait_template([extract_features(directory / f"d3_{n}.mp4") for n in (1, 2)])
            for directory in subject_directories
        ]
    )
    rank1_indices = [
        model.compute_scores(extract_gaits(directory / "d4_1.mp4")).argmax()
        for directory in subject_directories
    ]
    assert np.count_nonzero(rank1_indices == np.arange(len(subject_directories))) >= 4
