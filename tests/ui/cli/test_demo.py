import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest


@pytest.fixture
def check_no_leftover_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    yield
    assert not list(tmp_path.glob("footfall*"))
    assert not list(Path(os.environ["XDG_DATA_HOME"]).iterdir())


def test_demo_shows_a_tailgater_a_newcomer_who_is_learnt_and_a_borrowed_card(
    footfall, check_no_leftover_files
):
    events = footfall.run_json("demo", "--walks", 6, "--headless")
    walkers = [event for event in events if event["event"] == "walker"]
    decisions = [event for event in events if event["event"] == "identity" and event["final"]]
    assert [walker["enrolled"] for walker in walkers] == [True, True, False, False, True, False]
    assert [decision["person"] for decision in decisions] == [
        walker["person"] if walker["enrolled"] else None for walker in walkers
    ]
    assert any(decision["cycles"] for decision in decisions)
    # A loaded machine makes steps stale. The door then rightly stays shut, and there is nobody to tailgate.
    stale_walks = [
        event["walk"] for event in events if event["event"] == "deny" and event["reason"] == "stale"
    ]
    expected_admits = [
        (walker["card"] or walker["person"], "credential" if walker["card"] else "footsteps")
        for walker, decision in zip(walkers, decisions, strict=True)
        if walker["card"] or (walker["enrolled"] and decision["walk"] not in stale_walks)
    ]
    assert [bool(walker["card"]) for walker in walkers] == [False, False, False, True, False, True]
    admits = [(event["person"], event["method"]) for event in events if event["event"] == "admit"]
    assert admits == expected_admits
    alerts = [(event["walk"], event["kind"]) for event in events if event["event"] == "alert"]
    expected_alerts = [(decisions[2]["walk"], "tailgating"), (decisions[5]["walk"], "borrowed_card")]
    assert alerts == expected_alerts or (
        decisions[1]["walk"] in stale_walks and alerts == expected_alerts[1:]
    )


def test_sigint_leaves_no_process_or_file(footfall, check_no_leftover_files):
    command = [footfall.path, "demo", "--json", "--headless"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as demo:
        while len(children := psutil.Process(demo.pid).children(recursive=True)) < 6:
            with pytest.raises(subprocess.TimeoutExpired):
                demo.wait(0.05)
        os.killpg(demo.pid, signal.SIGINT)
        demo.communicate(timeout=60)
    assert demo.returncode == 0
    assert not psutil.wait_procs(children, timeout=10)[1]
