import json
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment
from scapy.layers.l2 import Dot1Q, Ether

from nfweave.lab.conformance.cases import CASES, cases_for
from nfweave.lab.conformance.frames import Frame
from nfweave.lab.conformance.runner import run_cases
from nfweave.lab.replay.targets import open_target
from nfweave.models.abilities import ABILITIES
from nfweave.models.catalogue import catalogue
from nfweave.models.rules import FirewallConfig
from tests.nfweave.test_cli import run


@pytest.fixture(scope="module")
def server():
    with open_target("server") as target:
        yield target


@pytest.mark.parametrize("case", [case for case in CASES if not case.without], ids=lambda case: case.title)
def test_the_server_conforms(server, case):
    assert list(run_cases(server, [case])) == [(case.title, "passed", None)]


def test_every_function_and_ability_has_cases_and_titles_differ():
    assert {name for case in CASES for name in case.config} == set(catalogue().functions)
    assert {name for case in CASES for name in case.needs} == set(ABILITIES)
    assert len({case.title for case in CASES}) == len(CASES)


def test_the_command_runs_one_functions_cases():
    done = run("conformance", "--on", "server", "--function", "router", "--json")
    assert done.returncode == 0
    assert [each["outcome"] for each in json.loads(done.stdout)["cases"]] == ["passed"] * len(cases_for(["router"]))
    assert run("conformance", "--function", "ruoter").returncode == 2


class Altered:
    """The server, with some of its rig's methods replaced. Each replacement is given the real one first."""

    def __init__(self, server, *, trial=lambda given: given, lacks=(), **methods):
        self.functions, self.abilities = (set(each) - set(lacks) for each in (server.functions, server.abilities))
        self._server, self._trial, self._methods = server, trial, methods

    @contextmanager
    def rig(self, trial):
        with self._server.rig(self._trial(trial)) as rig:
            for name, method in self._methods.items():
                setattr(rig, name, partial(method, getattr(rig, name)))
            yield rig


def sending(change):
    return {"send": lambda real, packets: real([change(each) for each in packets])}


def leaving(change):
    return {
        "send": lambda real, sent: [out and change(out, each.frame) for out, each in zip(real(sent), sent, strict=True)]
    }


def rules(change):
    def alter(trial):
        config = trial.configs["firewall"] or FirewallConfig(rules=[{"action": "allow"}])
        return replace(trial, configs={**trial.configs, "firewall": config.model_copy(update=change(config))})

    return {"trial": alter}


def tallying(**changes):
    return {"tally": lambda real: real()._replace(**changes)}


WRONG = {
    "passes all": ("firewall", {"send": lambda _, packets: [each.frame for each in packets]}, "should be dropped"),
    "drops all": ("monitor", {"send": lambda _, packets: [None] * len(packets)}, "should pass"),
    "lets the last rule win": ("firewall", rules(lambda config: {"rules": config.rules[::-1]}), "the first rule"),
    "holds 128 rules": ("firewall", rules(lambda config: {"rules": config.rules[:128]}), "200 rules"),
    "fails open": ("firewall", rules(lambda _: {"default": "allow"}), "should be dropped"),
    "has no clock": ("nat", sending(lambda packet: packet._replace(time=0)), "lasts 5 minutes"),
    "has a fast clock": ("firewall", sending(lambda packet: packet._replace(time=packet.time * 2)), "should pass"),
    "leaves the UDP checksum": ("nat", leaving(lambda out, sent: out[:40] + sent[40:42] + out[42:]), "from byte 40"),
    "keeps the source": ("nat", leaving(lambda out, sent: out[:26] + sent[26:30] + out[30:]), "is not an address"),
    "keeps the port": ("nat", leaving(lambda out, sent: out[:34] + sent[34:36] + out[36:]), "123 is not a port"),
    "strips tags": ("router", leaving(lambda out, _: out[:12] + out[16:] if out[12] == 0x81 else out), "bytes, not"),
    "signs wrongly": ("vpn", leaving(lambda out, _: out[:-1] + bytes([out[-1] ^ 1])), "the ESP packet is not"),
    "ignores new settings": ("load_balancer", {"configure": lambda *_: None}, "draining"),
    "counts no drops": ("rate_limiter", tallying(drops=Counter()), "and 0 counted"),
    "raises no alerts": ("elephant_detector", tallying(alerted=Counter()), "0 alerts"),
    "gives no records": ("monitor", {"records": lambda *_: []}, "0 flow records"),
    "takes no records": ("nat", {"migrate": lambda *_: None}, "move with their records"),
    "has no branches": ("elephant_detector", {"trial": lambda trial: replace(trial, branches=())}, "takes the branch"),
    "passes what it says it cannot judge": ("firewall", {"lacks": ["ipv6"]}, "cannot be judged"),
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_device_is_caught(server, fault):
    function, changes, said = WRONG[fault]
    verdicts = run_cases(Altered(server, **changes), cases_for([function]))
    assert any(each.outcome == "failed" and said in f"{each.case} {each.why}" for each in verdicts)


def test_a_device_is_not_asked_for_what_it_lacks(server):
    limited = Altered(server, lacks=["timeouts", "rate_limiter"], **sending(lambda packet: packet._replace(time=0)))
    verdicts = list(run_cases(limited, cases_for(["elephant_detector"])))
    assert {each.why for each in verdicts} == {None, "the device lacks timeouts", "the device lacks rate_limiter"}


def test_a_nat_that_chooses_other_ports_conforms(server):
    def crowd(real, packets):
        """Another host has taken each port first."""
        rivals = [each._replace(frame=rival(each.frame)) for each in packets if not each.reverse]
        return real(rivals + packets)[len(rivals) :]

    def rival(frame):
        packet = Ether(frame)
        packet[IP].src = "10.200.0.1"
        del packet[IP].chksum
        return bytes(packet)

    cases = [case for case in cases_for(["nat"]) if "binding" in case.name and "record" not in case.name][:3]
    assert [each.outcome for each in run_cases(Altered(server, send=crowd), cases)] == ["passed"] * 3


@settings(max_examples=60)
@given(
    st.binary(max_size=64),
    st.sampled_from([1, 6, 17]),
    st.integers(1, 65535),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_frames_are_what_scapy_builds(payload, proto, port, six, tagged, options):
    six &= proto != 1
    ends = {"src": "2001:db8::1", "dst": "2001:db8::2"} if six else {"src": "10.0.0.1", "dst": "10.0.0.2"}
    extra = (b"\x01\x04" + bytes(4) if six else b"\x01" * 4) * options
    frame = Frame(*ends.values(), proto, port, 80, payload, options=extra, vlans=(9,) * tagged, fragment=0x2000)
    packet = Ether(src=frame.eth_src, dst=frame.eth_dst)
    packet = packet / Dot1Q(vlan=9) if tagged else packet
    if six:
        packet /= IPv6(**ends) / IPv6ExtHdrDestOpt() if options else IPv6(**ends)
        packet = packet / IPv6ExtHdrFragment(m=1, id=7)
    else:
        packet /= IP(**ends, id=7, flags="MF", options=[extra] * options)
    transports = {
        1: ICMP(id=port, seq=1),
        6: TCP(sport=port, dport=80, seq=1000, ack=5000, flags="A"),
        17: UDP(sport=port, dport=80),
    }
    assert frame.build() == bytes(packet / transports[proto] / payload)
