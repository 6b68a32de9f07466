"""What a user who is not root meets when a package is missing. Every program that the script calls is a stand-in."""

import shutil
import subprocess

import pytest

from tests.manual import ROOT

WANTED = "python3 python3-venv ca-certificates"
STAND_INS = {"id": "echo 1000", "apt-get": "exit 9", "python3": 'case "$2" in *ensurepip) exit 1;; esac'}


def set_up_python(folder, **programs):
    for name, body in (STAND_INS | programs).items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    command = [shutil.which("sh"), ROOT / "tools/system-packages", "python"]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True, check=False)


def test_packages_are_named_before_sudo_asks_for_a_password(tmp_path):
    done = set_up_python(tmp_path, sudo='echo "sudo $*"; echo "$*" >&2')
    assert done.returncode == 0
    assert done.stdout.startswith(f"These system packages are missing: {WANTED}\nsudo")
    assert done.stderr.endswith(f"{WANTED}\n")


@pytest.mark.parametrize("programs", [{}, {"sudo": "exit 1"}], ids=["no sudo", "not allowed"])
def test_a_user_who_may_not_install_is_told_what_to_ask_for(tmp_path, programs):
    done = set_up_python(tmp_path, **programs)
    assert done.returncode == 1
    assert done.stderr.endswith(f"apt-get install {WANTED}\n")
