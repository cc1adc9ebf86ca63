import os
import subprocess
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
lazy from distributed import LocalCluster

from footfall.drivers.errors import InputError
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.ui.services.batch import BatchRunner, should_start_workers


@pytest.fixture
def walks(tmp_path, monkeypatch):
    """Five files under relative paths: the second is invalid, and the fourth is truncated."""
    monkeypatch.chdir(tmp_path)
    for index in range(5):
        np.savez(f"w{index}.npz", pitch_mm=8, rate_hz=100, pressure_kpa=np.ones((index + 1, 4, 4)))
    (tmp_path / "w1.npz").write_text("notes")
    (tmp_path / "w3.npz").write_text("Frame 0 (0 ms)\n1 2\n3 4\nFrame 1 (10 ms)\n1 2\n")
    return find_walks(f"w{index}.npz" for index in range(5))


def run_and_check_batch(batch, walks, caplog):
    """Assert that the results and log messages are in order, and return the PIDs that ran the tasks."""
    results = list(batch.map_walks(lambda walk: (sum(map(len, walk.read_frames())), os.getpid()), walks))
    assert [(walk.source, frames) for walk, (frames, _) in results] == [
        ("w0.npz", 1),
        ("w2.npz", 3),
        ("w3.npz", 1),
        ("w4.npz", 5),
    ]
    assert batch.failed_walks == [walks[1]]
    error_message, warning_message = (
        record.getMessage() for record in caplog.records if record.name.startswith("footfall")
    )
    assert "w1.npz: its format is unknown" in error_message
    assert "w3.npz: cut off" in warning_message
    return {process for _, (_, process) in results}


def test_small_batch_starts_no_workers(walks, caplog):
    assert run_and_check_batch(BatchRunner(), walks, caplog) == {os.getpid()}


def test_jobs_option_runs_tasks_in_worker_processes(walks, caplog):
    assert os.getpid() not in run_and_check_batch(BatchRunner(jobs=2), walks, caplog)


def test_workers_follow_a_change_of_the_working_directory(walks, tmp_path, monkeypatch):
    for directory in (tmp_path, tmp_path.parent):
        monkeypatch.chdir(directory)
        results = BatchRunner(jobs=2).map_walks(lambda _: Path.cwd(), walks)
        assert {result for _, result in results} == {directory}


def test_no_worker_outlives_a_killed_command(walks, footfall):
    os.mkfifo("never.npz")
    command = [footfall.path, "steps", "w0.npz", "w1.npz", "never.npz", "--jobs", "2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert b"w1.npz" in process.stderr.readline()
        workers = psutil.Process(process.pid).children()
        process.kill()
        process.communicate(timeout=30)  # returns once every process that shares the pipe has ended
    assert len(workers) >= 2


def test_scheduler_option_runs_tasks_on_a_dask_cluster(walks, caplog, tmp_path_factory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path_factory.getbasetemp())
        cluster = LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster:
        assert os.getpid() not in run_and_check_batch(
            BatchRunner(scheduler=cluster.scheduler_address), walks, caplog
        )


def test_invalid_scheduler_address_raises_input_error(walks):
    with pytest.raises(InputError, match="no Dask scheduler"):
        list(BatchRunner(scheduler="nonsense://").map_walks(str, walks))


def test_exception_in_one_task_skips_only_that_file(walks, caplog):
    assert len(list(BatchRunner().map_walks(lambda walk: 1 / (walk.source != "w2.npz"), walks))) == 4
    assert "w2.npz: footfall failed on it (ZeroDivisionError" in caplog.text


def test_batch_exits_if_every_file_fails(walks):
    with pytest.raises(SystemExit, match="1"):
        list(BatchRunner().map_walks(lambda walk: list(walk.read_frames()), walks[1:2]))


def test_workers_start_only_when_they_would_save_time(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    assert should_start_workers(first_s=1, later_s=0.3, completed_count=31, remaining_count=5000)
    assert should_start_workers(first_s=30, later_s=0, completed_count=1, remaining_count=2)
    assert not should_start_workers(first_s=1, later_s=0.3, completed_count=31, remaining_count=200)
    assert not should_start_workers(first_s=2.5, later_s=0, completed_count=1, remaining_count=5000)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    assert not should_start_workers(first_s=1, later_s=0.3, completed_count=31, remaining_count=5000)
