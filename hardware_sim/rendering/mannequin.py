"""A 3-D walker with random body shape and clothes, for training the gait stage's networks.

Its variation deliberately exceeds that of real people (domain randomisation). All ranges are plausible, and
none is fitted. The body consists of chains of spheres. Points have shape (frames, 3), in body heights:
forward, up, and towards the camera.
"""

from dataclasses import dataclass, field

import numpy as np

from footfall.drivers.frames import Array

# Angles by percentage of the gait cycle from initial contact, after normal adult curves (Winter, 1991).
THIGH_ANGLES_DEG = {
    0: 22, 10: 19, 20: 10, 30: 0, 40: -9, 50: -16, 55: -17, 60: -11, 70: 8, 80: 22, 87: 26, 95: 23,
}  # fmt: skip
KNEE_ANGLES_DEG = {
    0: 3, 10: 15, 15: 18, 20: 16, 30: 9, 40: 5, 50: 13, 60: 38, 70: 61, 74: 62, 80: 52, 90: 16, 97: 1,
}  # fmt: skip
SOLE_ANGLES_DEG = {
    0: 22, 8: 2, 12: 0, 35: -1, 45: -7, 50: -15, 55: -33, 62: -62, 67: -68, 75: -45, 85: -8, 93: 15,
}  # fmt: skip
STRIDE_LENGTH = 0.85
SKIN, HAIR, TOP, SLEEVE, TROUSERS, SHOE, TRIM, BAG = range(8)
FORWARD, UP, NEAR = np.eye(3)


@dataclass(slots=True)
class Mannequin:
    identity_rng: np.random.Generator
    """Samples the attributes that are constant for a person: body shape, kinematics, trousers and shoes."""
    outfit_rng: np.random.Generator
    """Samples the upper clothes, headwear and luggage."""
    session_rng: np.random.Generator
    """Samples the attributes that vary between passes, such as speed and posture."""
    joints: dict[str, Array] = field(default_factory=dict)
    """Joint positions by name. Suffix 0 is the leg with initial contact at phase 0, and the arm in phase."""
    centres: list[Array] = field(default_factory=list)
    radii: list[Array] = field(default_factory=list)
    materials: list[Array] = field(default_factory=list)

    def add_segment(
        self, start: Array, end: Array, radii: list[float], material: int, sphere_count: int = 10
    ) -> None:
        """Add a chain of spheres from `start` to `end`, with radii interpolated from `radii` plus noise."""
        fraction = np.linspace(0, 1, sphere_count)
        self.centres.append(start[:, None] + fraction[:, None] * (end - start)[:, None])
        noise = self.outfit_rng.normal(0, 0.055, len(radii)) + self.session_rng.normal(0, 0.025, len(radii))
        sizes = np.multiply(radii, 1 + noise)
        self.radii.append(np.interp(fraction, np.linspace(0, 1, len(radii)), sizes))
        self.materials.append(np.full(sphere_count, material))


def build_mannequin(
    phase: Array, person_seed: int, outfit: int, session_rng: np.random.Generator, *, swing: float = 1.0
) -> Mannequin:
    """Build one person's mannequin at each `phase`, a fraction of the gait cycle.

    `swing` scales the motion of the limbs: 1 is walking, and 0 is standing.
    """
    identity_rng = np.random.default_rng([person_seed, 8])
    outfit_rng = np.random.default_rng([person_seed, 9, outfit])
    body = Mannequin(identity_rng, outfit_rng, session_rng)
    girth = identity_rng.triangular(0.75, 0.95, 1.45)
    side = int(session_rng.choice([-1, 1]))
    legs = _compute_leg_joints(phase, side, swing, identity_rng, session_rng)
    lowest: Array = np.min([leg[3:, :, 1] for leg in legs], (0, 1))
    pelvis = UP * -lowest[:, None]
    _add_legs(body, [pelvis + leg for leg in legs], girth)
    lean = (
        identity_rng.normal(0.04, 0.055)
        + session_rng.normal(0, 0.02)
        + _sample_periodic_noise(2 * phase, 0.015, identity_rng)
    )
    neck = pelvis - identity_rng.normal(0.305, 0.015) * _get_direction(-lean)
    body.joints |= {"pelvis": pelvis, "neck": neck}
    coat = outfit_rng.uniform(0, 0.02) * (outfit_rng.random() < 0.6)
    _add_trunk(body, girth, coat)
    _add_head(body, lean)
    _add_arms(body, phase, side, swing, girth + 20 * coat)
    _add_luggage(body)
    return body


def _get_direction(angle: Array) -> Array:
    """Return unit vectors that are rotated forward from straight down by `angle`, in radians."""
    return np.asarray(np.stack([np.sin(angle), -np.cos(angle), 0 * angle], -1))


def _sample_periodic_noise(phase: Array, amplitude: float, rng: np.random.Generator) -> Array:
    """Return smooth periodic noise: three harmonics of `phase` with random phases and amplitudes."""
    harmonics = np.arange(1, 4)
    return np.asarray(
        np.cos(2 * np.pi * (phase[:, None] * harmonics + rng.random(3)))
        @ rng.normal(0, amplitude / harmonics)
    )


def _compute_leg_joints(
    phase: Array, side: int, swing: float, identity_rng: np.random.Generator, session_rng: np.random.Generator
) -> list[Array]:
    """Return the hip, knee, ankle, heel and toe positions of each leg, relative to the pelvis."""
    leg_phases = np.r_[phase, phase + 0.5]
    speed_scale = identity_rng.uniform(0.85, 1.2) * session_rng.uniform(0.82, 1.15)

    def sample_angle(curve: dict[int, int], gain: float, noise_sd: float) -> Array:
        normal_deg = np.interp(
            100 * leg_phases + identity_rng.normal(0, 1.5), list(curve), list(curve.values()), period=100
        )
        personal_rad = gain * np.radians(normal_deg) + _sample_periodic_noise(
            leg_phases, noise_sd, identity_rng
        )
        return np.asarray(
            swing * personal_rad + _sample_periodic_noise(leg_phases, noise_sd / 3, session_rng)
        )

    thigh_rad = sample_angle(THIGH_ANGLES_DEG, speed_scale, 0.03) + identity_rng.normal(0, 0.04)
    knee_rad = np.maximum(
        sample_angle(KNEE_ANGLES_DEG, identity_rng.normal(0.7 + 0.25 * speed_scale, 0.09), 0.05)
        + identity_rng.normal(0, 0.06),
        -0.08,
    )
    sole_rad = sample_angle(SOLE_ANGLES_DEG, identity_rng.normal(0.4 + 0.6 * speed_scale, 0.12), 0.03)
    lateral = side * np.repeat([1, -1], len(phase))[:, None] * NEAR
    hip = 0.045 * lateral + identity_rng.uniform(0, 0.04) * np.sin(thigh_rad)[:, None] * FORWARD
    length = identity_rng.normal(0.24, 0.009)
    medial_offset = identity_rng.uniform(0, 0.012) * lateral
    knee = hip + length * _get_direction(thigh_rad) - medial_offset
    ankle = (
        knee + length * identity_rng.normal(1, 0.03) * _get_direction(thigh_rad - knee_rad) - medial_offset
    )
    sole_direction = _get_direction(sole_rad + np.pi / 2)
    sole_offset = identity_rng.uniform(0.035, 0.05) * _get_direction(sole_rad)
    toe = (
        ankle
        + sole_offset
        + identity_rng.normal(0.108, 0.009) * (sole_direction + identity_rng.normal(0.12, 0.12) * lateral)
    )
    return np.split(np.stack([hip, knee, ankle, ankle + sole_offset - 0.028 * sole_direction, toe]), 2, 1)


def _add_legs(body: Mannequin, legs: list[Array], girth: float) -> None:
    rng = body.identity_rng
    knee_size = girth**0.5 * rng.uniform(0.028, 0.044)
    hem = rng.uniform(0.018, 0.04)
    shoe = rng.uniform(0.019, 0.028)
    bare = rng.random() < 0.12
    trim = int(rng.choice([SHOE, TRIM]))
    for index, (hip, knee, ankle, heel, toe) in enumerate(legs):
        body.joints |= {
            f"knee{index}": knee,
            f"ankle{index}": ankle,
            f"heel{index}": heel,
            f"toe{index}": toe,
        }
        body.add_segment(hip, knee, [0.056 * girth, 0.029 * girth + knee_size / 2, knee_size], TROUSERS, 14)
        calf = [0.03, 0.033, 0.023, 0.017] if bare else [knee_size, knee_size, (knee_size + hem) / 2, hem]
        body.add_segment(knee, ankle + 0.08 * (knee - ankle), calf, SKIN if bare else TROUSERS, 18)
        body.add_segment(
            heel + 0.25 * (ankle - heel), toe + 0.04 * (ankle - toe), [0.8 * shoe, 0.016, 0.012], trim, 12
        )
        body.add_segment(ankle, toe + 0.2 * (ankle - toe), [shoe, 0.9 * shoe, 0.013], SHOE)


def _add_trunk(body: Mannequin, girth: float, coat: float) -> None:
    rng = body.outfit_rng
    pelvis, neck = body.joints["pelvis"], body.joints["neck"]
    sizes = girth * body.identity_rng.normal([0.062, 0.06, 0.061, 0.066, 0.058, 0.03], 0.004) + coat
    hem = pelvis + rng.uniform(0, 0.09) * UP
    for lateral_offset in (-0.04 * NEAR, 0.04 * NEAR):
        body.add_segment(
            pelvis + lateral_offset, pelvis + lateral_offset + 0.05 * UP, [0.06 * girth], TROUSERS, 3
        )
        body.add_segment(
            hem + lateral_offset + rng.normal(0, 0.008) * FORWARD, neck + lateral_offset, list(sizes), TOP, 16
        )
    if rng.random() < 0.35:  # A long coat or a skirt, which follows the knees.
        length, flare = rng.uniform(0.2, 1.15), rng.uniform(0, 0.06)
        knees = body.joints["knee0"], body.joints["knee1"]
        for fraction, back in zip(np.linspace(0, 1, 5), rng.uniform(-0.3, 1, 5), strict=True):
            end = pelvis + length * (fraction * knees[0] + (1 - fraction) * knees[1] - pelvis)
            for lateral_offset in (-0.05 * NEAR, 0.05 * NEAR):
                body.add_segment(
                    hem + lateral_offset / 2,
                    end + lateral_offset - flare * back * FORWARD,
                    [sizes[0], 0.05, 0.03],
                    TOP,
                )


def _add_head(body: Mannequin, lean: Array) -> None:
    identity_rng, outfit_rng, session_rng = body.identity_rng, body.outfit_rng, body.session_rng
    neck = body.joints["neck"]
    radius = identity_rng.normal(0.052, 0.004)
    pitch_rad = identity_rng.normal(0.05, 0.16) + session_rng.normal(
        session_rng.normal(0, 0.12), 0.05, len(lean)
    )
    head = neck - identity_rng.normal(0.112, 0.009) * _get_direction(-lean - identity_rng.normal(0.2, 0.15))
    face, down = radius * _get_direction(np.pi / 2 - pitch_rad), radius * _get_direction(-pitch_rad)
    body.joints |= {"head": head, "nose": head + 1.15 * face + 0.4 * down}
    body.add_segment(
        neck, head, [outfit_rng.uniform(0.028, 0.048), 0.028], int(outfit_rng.choice([SKIN, TOP])), 6
    )
    body.add_segment(
        head + 0.1 * face,
        head + 0.6 * face + 0.9 * down,
        [0.95 * radius, 0.75 * radius, 0.4 * radius],
        SKIN,
        5,
    )
    body.add_segment(head, head + face + 0.4 * down, [0.2 * radius], SKIN, 2)
    crown = head - 0.15 * face - 0.15 * down
    nape = (
        crown - 0.5 * face + identity_rng.choice([0.4, 0.6, 0.8, 3]) * identity_rng.uniform(0.5, 1.2) * down
    )
    body.add_segment(crown, nape, [radius, identity_rng.uniform(0.5, 0.9) * radius], HAIR, 6)
    hat = outfit_rng.random()
    if hat < 0.12:  # a hood
        peak = crown - outfit_rng.uniform(0, 2) * down - outfit_rng.uniform(0, 1) * face
        body.add_segment(crown, neck - 0.02 * FORWARD, [1.2 * radius, radius], TOP, 5)
        body.add_segment(crown, peak, [1.1 * radius, 0.2 * radius], TOP, 6)
    elif hat < 0.25:  # a cap
        body.add_segment(
            crown - 0.2 * down,
            head + 1.9 * face - 0.3 * down,
            [0.9 * radius, 0.3 * radius, 0.1 * radius],
            BAG,
        )


def _add_arms(body: Mannequin, phase: Array, side: int, swing_scale: float, girth: float) -> None:
    identity_rng, session_rng = body.identity_rng, body.session_rng
    amplitude_rad = swing_scale * identity_rng.uniform(0.05, 0.5)
    rest_rad = identity_rng.normal(-0.08, 0.08)
    elbow_flexion_rad = identity_rng.uniform(0.15, 0.6)
    bare = body.outfit_rng.random() < 0.3
    for index, sign in enumerate((1, -1)):
        swing = (
            sign * np.cos(2 * np.pi * (phase + session_rng.normal(0, 0.04))) * session_rng.uniform(0.6, 1.3)
        )
        upper_arm_rad = rest_rad + amplitude_rad * swing
        forearm_rad = (
            upper_arm_rad
            + elbow_flexion_rad
            + session_rng.uniform(0.3, 1.3) * amplitude_rad * np.maximum(swing + 0.3, -0.3)
        )
        if session_rng.random() < 0.12:  # The hand is in a pocket, or holds an object.
            upper_arm_rad, forearm_rad = rest_rad + 0.05 * swing, session_rng.uniform(0.4, 2.6) + 0.05 * swing
        shoulder = body.joints["neck"] - 0.025 * UP - sign * side * 0.1 * NEAR
        shoulder = shoulder + (session_rng.normal(0, 0.008) + 0.04 * amplitude_rad * swing[:, None]) * FORWARD
        elbow = (
            shoulder
            + session_rng.normal(0.172, 0.007) * _get_direction(upper_arm_rad)
            - sign * side * 0.02 * NEAR
        )
        wrist = elbow + session_rng.normal(0.15, 0.007) * _get_direction(forearm_rad)
        body.joints |= {f"elbow{index}": elbow, f"wrist{index}": wrist}
        body.add_segment(shoulder, elbow, [0.031 * girth, 0.025 * girth], SLEEVE)
        body.add_segment(
            elbow, wrist, [0.023, 0.015] if bare else [0.025 * girth, 0.02 * girth], SKIN if bare else SLEEVE
        )
        body.add_segment(
            wrist, wrist + 0.065 * _get_direction(forearm_rad + 0.2), [0.014, 0.02, 0.012], SKIN, 5
        )


def _add_luggage(body: Mannequin) -> None:
    rng = body.outfit_rng
    joints = body.joints
    kind = rng.random()
    size = rng.uniform(0.035, 0.07)
    if kind < 0.2:  # A backpack.
        top = joints["neck"] - rng.uniform(0.07, 0.12) * FORWARD - rng.uniform(0.02, 0.12) * UP
        body.add_segment(
            top, top - rng.uniform(0.08, 0.2) * UP - rng.uniform(0, 0.06) * FORWARD, [size] * 3, BAG
        )
    elif kind < 0.32:  # A hand bag or a shoulder bag.
        middle = joints["wrist0"] - 0.11 * UP if kind < 0.26 else joints["pelvis"] + rng.normal(0, 0.07, 3)
        body.add_segment(middle - 0.05 * FORWARD, middle + 0.05 * FORWARD, [size] * 2, BAG, 5)
