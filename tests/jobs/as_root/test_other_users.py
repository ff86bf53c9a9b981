"""A second Unix user at a shared daemon."""

import json
import os
import sys

UID, GID = 61_234, 61_235
# It loads what it needs first, since this Python may lie where the other user cannot read.
AS_STRANGER = f"""
import ctypes, os, shutil, sys
import allotter.cli as cli, allotter.cli.job_reports, allotter.cli.terminal, allotter.jobs.runner
import allotter.cli.group, allotter.jobs.detaching
for name in cli.SUBCOMMANDS:
    __import__("allotter.cli." + name)
os.setgroups([]); os.setgid({GID}); os.setuid({UID})
ctypes.CDLL(None).prctl(4, 1)  # Dumpable again, as after a login.
cli.main()
"""


def test_people_see_all_jobs_but_run_read_and_end_only_their_own(room):
    def stranger(*arguments):
        env = {**room.env, "XDG_STATE_HOME": str(home)}
        process = room.spawn([sys.executable, "-c", AS_STRANGER, *arguments], env=env, cwd=home)
        return "".join(process.communicate())

    room.folder.chmod(0o711)
    (home := room.folder / "home").mkdir()
    os.chown(home, UID, GID)
    (room.folder / "run/allotter").mkdir(parents=True)
    room.serve()
    assert "permission denied" in stranger("ps")
    room.kill_daemon()
    room.serve(*room.flags, "--group", str(GID))
    mine = room.detach(*room.script("hold a"))
    assert stranger("run", "id", "-u") == f"{UID}\n"
    assert "belongs to 'root'" in stranger("cancel", mine)
    assert "no output" in stranger("logs", mine)
    theirs = stranger("run", "--detach", "sleep", "30").strip()
    seen = {job["user"]: job["command"] for job in json.loads(stranger("ps", "--json"))}
    assert seen == {"root": None, f"uid-{UID}": ["sleep", "30"]}
    assert room.cli("cancel", theirs).returncode == 0
    assert room.job(theirs, "ended")["reason"] == "cancelled by root"
    assert room.job(mine)["status"] == "running"
