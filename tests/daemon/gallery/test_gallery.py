import getpass
import itertools
import os
import sqlite3
import time
from collections import Counter
from contextlib import closing
from copy import replace

import numpy as np
import pytest

from footfall.daemon.gallery import Gallery, enrolment, sample_serialization
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog, LogEntry
from footfall.daemon.gallery.storage.schema import BatchOrigin
from footfall.drivers.errors import InputError
from footfall.drivers.readers import stream
from footfall.processing.pipeline import collect
from footfall.processing.recognition.enrolment import validate_enrolment
from footfall.processing.recognition.models import DEFAULT_MODELS
from footfall.processing.recognition.settings import RecognitionSettings
from footfall.processing.recognition.types import Decision, Walk, WalkUpdate
from footfall.processing.tracking.live_enrolment import LiveEnrolment


def set_pragma(gallery, setting):
    with closing(sqlite3.connect(gallery.path)) as db:
        db.execute(f"PRAGMA {setting}")


def test_missing_gallery_reads_as_empty_and_is_not_created(tmp_path):
    gallery = Gallery(tmp_path / "none")
    assert (gallery.people(), gallery.cascade().names, gallery.get_revision()) == ([], [], None)
    with pytest.raises(InputError, match="not enrolled"):
        gallery.forget("Ann")
    assert not list(tmp_path.iterdir())


def test_gallery_is_one_file_with_private_permissions(two_person_gallery):
    assert [path.stat().st_mode & 0o777 for path in two_person_gallery.parent.iterdir()] == [0o600]


def test_gallery_stores_the_measured_samples(gallery, simulate_walks):
    assert [
        (person.name, person.left, person.right, person.is_sufficient) for person in gallery.people()
    ] == [
        ("Åsa Ødegård", 5, 5, True),
        ("李明", 5, 5, True),
    ]
    for stored, original in zip(gallery.load_walks("李明"), simulate_walks(2), strict=True):
        assert np.array_equal(
            stored.footprints[1].step.pressure_kpa, original.footprints[1].step.pressure_kpa
        )
    assert set(gallery.load_mean_cfpis("李明")) == {"left", "right"}
    assert gallery.cascade().decide(simulate_walks(2, 1, day=1)[0]).person == "李明"


def test_truncated_step_survives_a_serialisation_round_trip(simulate_walks):
    changes = {"complete": False, "cuts": frozenset({"edge"}), "pinned": True, "heading_rad": 1.0}
    changes |= {"side": "right", "origin_mm": (10.0, 20.0), "plate_mm": (300.0, 500.0), "calibrated": False}
    row = sample_serialization.encode_sample_row(
        0, replace(simulate_walks(1)[0].footprints[0].step, **changes), "batch"
    )
    (walk,) = sample_serialization.decode_walks("Ann", [row], DEFAULT_MODELS)
    assert {name: getattr(walk.footprints[0].step, name) for name in changes} == changes


def test_insufficient_enrolment_is_reported_and_can_be_extended(gallery, simulate_walks):
    walks = simulate_walks(3)
    partial = Walk([replace(walks[0].footprints[0], problem="partial step", features=None)])
    (first_report,) = gallery.enroll({"Ann": [*walks[:2], partial]})
    assert (
        not first_report.person.is_sufficient
        and "too few" in str(first_report)
        and "1 x partial step" in str(first_report)
    )
    (second_report,) = gallery.enroll({"Ann": walks})
    assert (
        second_report.person.step_count,
        second_report.person.is_sufficient,
        second_report.duplicate_of,
    ) == (10, True, None)
    assert second_report.exclusion_reasons == ("already enrolled",) * 4


def test_duplicate_enrolment_is_detected(gallery, simulate_walks):
    (report,) = gallery.enroll({"Li Ming": simulate_walks(2, day=1)})
    assert report.duplicate_of == "李明" and "李明" in str(report)


def test_outlier_steps_of_another_person_are_excluded(gallery, simulate_walks):
    (report,) = gallery.enroll({"Ann": [*simulate_walks(3), *simulate_walks(4, 1)]})
    assert report.person.step_count == 10 and report.exclusion_reasons == ("unlike the other steps",) * 2


def concatenate_walks(walks):
    """Return `walks` as `collect` returns one recording of them, with 5 s between their starts."""
    return Walk(
        [
            replace(encoded, step=replace(encoded.step, time_s=encoded.step.time_s + 5 * index))
            for index, walk in enumerate(walks)
            for encoded in walk.footprints
        ]
    )


@pytest.mark.parametrize("is_one_recording", [False, True])
def test_several_passers_by_are_excluded(sqlite_gallery, simulate_walks, is_one_recording):
    passers_by = [*simulate_walks(2, 2, day=1), *(simulate_walks(seed, 1)[0] for seed in range(4, 8))]
    walks = [*passers_by, *simulate_walks(3), *simulate_walks(3, 2, day=1)]
    (report,) = sqlite_gallery.enroll({"Ann": [concatenate_walks(walks)] if is_one_recording else walks})
    assert Counter(report.exclusion_reasons) == {
        "like another enrolled person": 4,
        "unlike the other steps": 8,
    }
    assert (report.person.step_count, report.duplicate_of) == (14, None)


def run_live_enrolment(gallery, name, walks):
    """Feed `walks` to a live enrolment as the recogniser does, and yield the progress after each."""
    live = LiveEnrolment(name, has_mat=True, now_s=0)
    decision = Decision(person=None, reason="stranger")
    for number, walk in enumerate(walks):
        walk = Walk(walk.footprints, number=number)
        for encoded in walk.footprints:
            live.record_update(WalkUpdate(decision=decision, walk=walk, footprint=encoded), 0)
        live.record_update(WalkUpdate(decision=replace(decision, final=True), walk=walk), 0)
        if live.progress.state == "saving":
            (report,) = gallery.enroll(
                {name: live.walks}, strict=False, require_sufficient=live.requires_sufficient
            )
            live.apply_report(report, 0)
        yield live.progress


def test_live_enrolment_continues_until_enough_steps_are_the_persons(sqlite_gallery, simulate_walks):
    mated_walks = simulate_walks(3)
    walks = [*simulate_walks(2, 1, day=1), *mated_walks[:3], *simulate_walks(4, 1), *mated_walks[3:]]
    progress = []
    for update in run_live_enrolment(sqlite_gallery, "Ann", walks):
        progress.append((update.state, update.accepted, "Ann" in sqlite_gallery.list_names()))
    assert progress[4:] == [("walking", 6, False), ("walking", 8, False), ("done", 10, True)]
    stored_steps = [encoded.step for walk in sqlite_gallery.load_walks("Ann") for encoded in walk.footprints]
    mated_steps = [encoded.step for walk in mated_walks for encoded in walk.footprints]
    assert [step.pressure_kpa.sum() for step in stored_steps] == [
        step.pressure_kpa.sum() for step in mated_steps
    ]


def test_live_enrolment_of_someone_else_under_an_enrolled_name_is_refused(sqlite_gallery, simulate_walks):
    *_, progress = run_live_enrolment(sqlite_gallery, "李明", simulate_walks(4))
    assert progress.state == "refused" and "unlike those enrolled" in progress.detail


def test_real_passers_by_are_excluded_and_mated_walks_are_kept(real_data):
    def collect_walks(directory):
        feet = [sorted(directory.glob(f"{side}_*"))[:6] for side in ("left", "right")]
        return [
            Walk([step for path in pair for step in collect(stream(path)).footprints])
            for pair in zip(*feet, strict=True)
        ]

    people = [collect_walks(directory) for directory in sorted((real_data / "cadwalk").iterdir())[1:10:2]]
    for mated_walks, other_walks in itertools.permutations(people, 2):
        validation = validate_enrolment([*mated_walks[:5], other_walks[5]], [], DEFAULT_MODELS.scorer)
        accepted_steps = {step for walk in validation.accepted_walks for step in walk.footprints}
        assert accepted_steps.isdisjoint(other_walks[5].footprints) and len(accepted_steps) >= 8


@pytest.mark.parametrize(("name", "seeds"), [("Bob", (4, 5)), ("李明", (4, 4)), ("Bob", ())])
def test_rejected_enrolment_changes_nothing(gallery, simulate_walks, name, seeds):
    before = gallery.people()
    people = {"Ann": simulate_walks(3), name: [walk for seed in seeds for walk in simulate_walks(seed, 3)]}
    with pytest.raises(InputError, match=f"{name} was not enrolled"):
        gallery.enroll(people)
    assert gallery.people() == before
    assert [bool(report.rejection_reason) for report in gallery.enroll(people, strict=False)] == [False, True]


def test_walks_of_several_people_are_rejected(gallery, simulate_walks):
    with pytest.raises(InputError, match="one person's walks"):
        gallery.enroll({"Bob": [simulate_walks(seed, 1)[0] for seed in range(4, 9)]})


def test_incremental_fit_reuses_templates_and_equals_a_full_fit(gallery, simulate_walks):
    settings = RecognitionSettings()
    previous = gallery.fit_cascade(settings)
    gallery.forget("李明")
    gallery.enroll({"Ann": simulate_walks(3)})
    later = gallery.fit_cascade(settings, previous).cascade
    (unchanged_name,) = set(previous.cascade.names) - {"李明"}
    assert later.templates[unchanged_name] is previous.cascade.templates[unchanged_name]
    for seed in range(1, 5):
        (walk,) = simulate_walks(seed, 1, day=1)
        assert later.decide(walk) == gallery.cascade().decide(walk)


def test_non_strict_enrolment_continues_after_a_rejection(gallery, simulate_walks, monkeypatch):
    monkeypatch.setattr(enrolment, "MAX_SAMPLE_COUNT", 9)
    for module in ("people", "enrolment"):
        monkeypatch.setattr(f"footfall.daemon.gallery.{module}.MAX_PERSON_COUNT", 3)
    people = {
        "Long": simulate_walks(3),
        "a\nb": simulate_walks(3, 2),
        "Ann": simulate_walks(3, 2),
        "Late": simulate_walks(4, 2),
    }
    reports = gallery.enroll(people | {"李明": simulate_walks(2, 1, day=1)}, strict=False)
    causes = ["over 9 steps", "control character", "is enrolled", "3 people at most", "is enrolled"]
    assert all(cause in str(report) for cause, report in zip(causes, reports, strict=True))
    assert gallery.list_names() == ["Åsa Ødegård", "李明", "Ann"]
    with pytest.raises(InputError, match="'Ann' and 'Ann '"):
        gallery.enroll({"Ann": [], "Ann ": []})


def test_concurrent_forget_discards_previously_enrolled_samples(gallery, simulate_walks, monkeypatch):
    validate_enrolment = enrolment.validate_enrolment

    def forget_then_validate(*args):
        monkeypatch.undo()
        gallery.forget("李明")
        return validate_enrolment(*args)

    monkeypatch.setattr(enrolment, "validate_enrolment", forget_then_validate)
    (report,) = gallery.enroll({"李明": simulate_walks(2, 1, day=1)})
    assert report.person.step_count == 2 and len(gallery.load_walks("李明")) == 1


def test_suspension_survives_enrolment_and_rename(gallery, simulate_walks):
    gallery.suspend("李明")
    gallery.enroll({"李明": simulate_walks(2, 1, day=1)})
    gallery.rename("李明", "Li")
    assert gallery.suspended() == {"Li"}
    assert gallery.cascade().decide(simulate_walks(2, 1, day=3)[0]).person == "Li"
    gallery.resume("Li")
    assert gallery.suspended() == set()
    changes = EventLog(gallery.path).iter_entries(kinds=("suspended", "resumed"))
    assert [(entry.kind, entry.person) for entry in changes] == [("suspended", "Li"), ("resumed", "Li")]


def test_each_enrolment_is_a_batch_with_its_provenance(gallery, simulate_walks):
    start_s = time.time()
    (report,) = Gallery(gallery.path, actor="nurse").enroll(
        {"李明": simulate_walks(2, 1, day=1)}, origin=BatchOrigin.LIVE, station="door"
    )
    first, second = gallery.list_batches("李明")
    assert (first.origin, first.actor, first.left, first.right) == ("files", getpass.getuser(), 5, 5)
    assert second._replace(unix_s=None) == (report.batch_id, "live", None, "door", "nurse", 1, 1, 0, None)
    assert first.unix_s < start_s <= second.unix_s


def test_removing_a_batch_restores_the_earlier_decisions(gallery, simulate_walks):
    (probe,) = simulate_walks(2, 1, day=3)
    before = gallery.cascade().decide(probe)
    (report,) = gallery.enroll({"李明": simulate_walks(2, 1, day=1)})
    fitted = gallery.fit_cascade(RecognitionSettings())
    assert fitted.cascade.decide(probe) != before
    gallery.remove_batch("李明", report.batch_id)
    assert gallery.fit_cascade(RecognitionSettings(), fitted).cascade.decide(probe) == before
    with pytest.raises(InputError, match="has no batch"):
        gallery.remove_batch("李明", report.batch_id)


def test_walks_stay_separate_after_an_earlier_batch_is_removed(gallery, simulate_walks):
    gallery.enroll({"Ann": simulate_walks(3, 1)})
    gallery.enroll({"Ann": simulate_walks(3, 1, day=1)})
    gallery.remove_batch("Ann", gallery.list_batches("Ann")[0].id)
    gallery.enroll({"Ann": simulate_walks(3, 1, day=2)})
    assert [len(walk.footprints) for walk in gallery.load_walks("Ann")] == [2, 2]


def test_batch_commands_list_and_remove_the_only_batch(gallery, footfall):
    gallery_option = "--gallery", os.fspath(gallery.path)
    (batch,) = footfall.run_json("batch", "list", "李明", *gallery_option)
    assert (batch["origin"], batch["left"], batch["right"]) == ("files", 5, 5)
    assert batch["batch"] in footfall("batch", "list", "李明", *gallery_option).stdout
    assert footfall("batch", "remove", "李明", batch["batch"], *gallery_option).returncode == 0
    assert [person.step_count for person in gallery.people()] == [10, 0]
    assert gallery.cascade().names == ["Åsa Ødegård"]


def test_each_change_is_logged_with_its_actor(gallery, simulate_walks):
    start_s, editor = time.time(), Gallery(gallery.path, actor="nurse")
    (report,) = editor.enroll({"Ann": simulate_walks(3, 1)})
    editor.rename("Ann", "Anne")
    editor.suspend("Anne")
    editor.remove_batch("Anne", report.batch_id)
    editor.forget("李明")
    entries = list(EventLog(gallery.path).iter_entries(kinds=LOG_ENTRY_KINDS, since_s=start_s))
    assert [(entry.kind, entry.person, entry.reason) for entry in entries] == [
        ("enrolled", "Anne", report.batch_id),
        ("renamed", "Anne", ""),
        ("suspended", "Anne", ""),
        ("removed", "Anne", report.batch_id),
        ("forgotten", None, ""),
    ]
    assert {entry.actor for entry in entries} == {"nurse"}


def test_forget_removes_the_person_from_the_log_and_the_cascade(gallery, simulate_walks, tmp_path):
    log = EventLog(gallery.path)
    log.add_entries(*(LogEntry(0, "door", name, "match", 9, 2, 0) for name in gallery.list_names()))
    gallery.forget("A\u030asa Ødegård")
    assert [entry.person for entry in log.iter_entries()] == ["李明"]
    assert [entry.person for entry in log.iter_entries(kinds=("forgotten",))] == [None]
    reference = Gallery(tmp_path / "never")
    reference.enroll({"李明": simulate_walks(2)})
    probe = simulate_walks(1, 1, day=1)[0]
    assert gallery.cascade().decide(probe) == reference.cascade().decide(probe)


def test_rename_changes_the_revision_and_rejects_conflicts(gallery):
    before, name = gallery.get_revision(), "Robert'); DROP TABLE people;--"
    gallery.rename("李明", name)
    assert gallery.list_names() == ["Åsa Ødegård", name] and gallery.get_revision() != before
    with pytest.raises(InputError, match="already enrolled"):
        gallery.rename(name, "Åsa Ødegård")
    with pytest.raises(InputError, match="Did you mean Åsa Ødegård"):
        gallery.rename("åsa ødegard", "Ann")


@pytest.mark.parametrize("name", ["", "  ", "a\nb", "\x1b[2J", "a\u202eb", "x" * 201])
def test_invalid_names_are_rejected(sqlite_gallery, name):
    with pytest.raises(InputError, match="name"):
        sqlite_gallery.rename("李明", name)


def test_templates_of_another_model_version_are_rebuilt(gallery, simulate_walks, execute_sql):
    probe = simulate_walks(1, 1, day=1)[0]
    before = gallery.cascade().decide(probe)
    execute_sql(gallery.path, "UPDATE templates SET version = 'old', header = ?", b"\0")
    assert gallery.cascade().decide(probe) == before
    assert not execute_sql(gallery.path, "SELECT 1 FROM templates WHERE version = 'old'")


@pytest.mark.parametrize(
    ("modify_file", "message"),
    [
        (lambda gallery: set_pragma(gallery, "user_version = 99"), "newer footfall"),
        (lambda gallery: set_pragma(gallery, "application_id = 7"), "not a footfall gallery"),
        (lambda gallery: gallery.path.write_text("my thesis\n" * 99), "can't use the gallery"),
    ],
)
def test_unsupported_files_are_rejected_and_unchanged(sqlite_gallery, simulate_walks, modify_file, message):
    gallery = sqlite_gallery
    modify_file(gallery)
    before = gallery.path.read_bytes()
    with pytest.raises(InputError, match=message):
        gallery.enroll({"Ann": simulate_walks(3, 1)})
    assert gallery.path.read_bytes() == before
