"""The programs of Zhang et al., "HyperVDP: High-Performance Virtualization of the Programmable Data Plane".

Each is NAME.p4, with sample entries in NAME.yaml.
"""

from functools import cache
from importlib.resources import files

import yaml

from nfweave.models.p4 import ir
from nfweave.models.p4.entries import ProgramConfig
from nfweave.models.p4.language import read_program

NAMES = ("l2_switch", "mac_learning", "router", "source_guard", "firewall", "qos", "arp_proxy")


def source(name: str) -> str:
    return files(__package__).joinpath(f"{name}.p4").read_text()


@cache
def example(name: str) -> tuple[ir.Program, ProgramConfig]:
    entries = yaml.safe_load(files(__package__).joinpath(f"{name}.yaml").read_text())
    return read_program(source(name), f"{name}.p4"), ProgramConfig.model_validate(entries)
