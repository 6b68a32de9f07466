import os
import re
import subprocess

import pytest

from nfweave.nodes.server.build import SOURCES, build

SECONDS = int(os.environ.get("NFWEAVE_FUZZ_SECONDS", "2"))


@pytest.mark.parametrize("name", sorted(path.stem for path in (SOURCES / "fuzz").glob("*.c")))
@pytest.mark.slow
def test_a_fuzzer_finds_nothing(name, tmp_path):
    command = [build("fuzzers").with_name(f"fuzz-{name}"), f"-max_total_time={SECONDS}", "-timeout=60"]
    if SECONDS <= 2:
        command.append("-seed=1")
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"RUNTIME_DIRECTORY": str(tmp_path)}, capture_output=True, check=False
    )
    said = done.stderr.decode(errors="replace")
    assert done.returncode == 0, f"its input is in {tmp_path}\n{said[-6000:]}"
    last = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", said)
    print(f"{name}: {last[1]} inputs, {last[2]} edges")
    assert int(last[1]) > 10
