import json
import os
import tempfile
from pathlib import Path

import pytest

from socratic.experiments.codebase.trees import Codebase, Trees
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.sources import find_sources
from socratic.run.errors import RunError
from socratic.run.folder import RunFolder, remove, write_whole

NOBODY = 65534


@pytest.fixture
def folder():
    """A run folder of a user whom permissions bind, as they do not bind root."""
    is_root = os.getuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        folder = RunFolder(Path(tempfile.mkdtemp(dir="/tmp")))
        folder.workspace.mkdir()
        yield folder
        remove(folder.root)
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.mark.parametrize("mode", [0o000, 0o644, 0o111])
def test_an_unreadable_folder_is_named_and_stops_no_snapshot(folder, mode):
    (locked := folder.workspace / "locked").mkdir()
    (locked / "lost.py").touch()
    locked.chmod(mode)
    assert find_sources(folder.workspace) == ([], {"locked": "not a readable folder"})
    assert list(Snapshots(folder).take("all", folder.workspace)) == ["locked"]
    write_whole(folder.codebase, json.dumps(Codebase(["."], [], {}, "", None, [], [])._asdict()))
    assert Trees(folder).take("edits") == ({}, {})


def test_links_and_odd_names_come_back_as_they_were(folder):
    name, snapshots = "-a b\n%é.py", Snapshots(folder)
    (folder.workspace / name).write_text("kept")
    (folder.workspace / "up").symlink_to("..")
    (folder.workspace / "loop").symlink_to("loop")
    os.mkfifo(folder.workspace / "pipe")
    snapshots.take("all", folder.workspace)
    snapshots.restore(snapshots.load("all"), folder.best)
    assert {path.name for path in folder.best.iterdir()} == {name, "up", "loop"}
    assert (folder.best / name).read_text() == "kept"
    assert (folder.best / "up").readlink() == Path("..")


def test_files_come_back_in_their_order_of_age(folder):
    oldest_first = ["b.o", "c.c", "a.h"]
    for seconds, name in enumerate(oldest_first):
        (folder.workspace / name).touch()
        os.utime(folder.workspace / name, (seconds, seconds))
    Snapshots(folder).take("all", folder.workspace)
    Snapshots(folder).restore(Snapshots(folder).load("all"), folder.best)
    times = [(folder.best / name).stat().st_mtime for name in oldest_first]
    assert times[0] < times[1] < times[2]


def test_a_record_cannot_be_edited_in_place_and_a_forced_edit_is_never_run(folder):
    (script := folder.workspace / "run.sh").write_text("measured")
    script.chmod(0o755)
    snapshots = Snapshots(folder)
    code = snapshots.take("code", folder.workspace)
    snapshots.restore(code, folder.record(1), read_only=True)
    recorded = folder.record(1) / "run.sh"
    with pytest.raises(PermissionError):
        recorded.write_text("edited")

    recorded.chmod(0o644)
    recorded.write_text("edited")
    with pytest.raises(RunError, match="file in a record was changed"):
        snapshots.restore(code, folder.best)

    snapshots.take("again", folder.workspace)  # The workspace still has it.
    snapshots.restore(code, folder.best)
    assert (folder.best / "run.sh").read_text() == "measured"
    assert (folder.best / "run.sh").stat().st_mode & 0o777 == 0o755
