"""The machine that a figure was taken on."""

import os
import platform
from pathlib import Path

_CPUS = Path("/proc/cpuinfo")


def describe_machine() -> str:
    lines = (line.partition(":") for line in (_CPUS.read_text() if _CPUS.exists() else "").splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    speed = f" at {float(facts['cpu MHz']) / 1000:.1f} GHz" if "cpu MHz" in facts else ""
    virtual = " of a virtual machine" * ("hypervisor" in facts.get("flags", "").split())
    return f"{facts.get('model name', 'A processor')}{speed} ({platform.machine()}), {os.cpu_count()} cores{virtual}."
