"""Tenants' programs for tests of the driver, and a switch to load them on."""

import tempfile
from contextlib import ExitStack

from nfweave.lab.replay import nsh
from nfweave.models.catalogue import catalogue
from nfweave.models.devices import Function
from nfweave.models.holdings import ChainConfig, InstanceSpec, Role, Task, Visit
from nfweave.models.wiring import Endpoint
from nfweave.nodes.p4.runtime.server import Server
from nfweave.nodes.p4.switch import CPU_PORT, Frame
from nfweave.southbound.p4runtime import P4Device

TOKEN = 7
PATIENT = {"timeout": 120, "heartbeat_timeout": 120}


def function(body):
    """Its packets are four numbers: `key`, and the others for it to fill in."""
    source = f"""
        #include <nfweave.p4>
        header words_t {{ bit<32> key; bit<32> one; bit<32> two; bit<32> three; }}
        struct headers_t {{ words_t w; }}
        struct metadata_t {{}}
        struct told_t {{ bit<32> key; }}
        parser Parse(packet_in packet, out headers_t h, inout metadata_t m, inout standard_metadata_t std) {{
            state start {{ packet.extract(h.w); transition accept; }}
        }}
        control Ingress(inout headers_t h, inout metadata_t m, inout standard_metadata_t std) {{ {body} }}
        control Egress(inout headers_t h, inout metadata_t m, inout standard_metadata_t std) {{ apply {{}} }}
        control Nothing(inout headers_t h, inout metadata_t m) {{ apply {{}} }}
        control Deparse(packet_out packet, in headers_t h) {{ apply {{ packet.emit(h); }} }}
        V1Switch(Parse(), Nothing(), Ingress(), Egress(), Nothing(), Deparse()) main;
    """
    return Function.model_validate({"p4": {"source": source, "latency": "1us", "throughput": "1Gbps"}})


def stamper(last, size=64):
    """Two tables stamp each packet. It tells if their stamps differ, or are missing."""
    return function(f"""
        counter(4, CounterType.packets) seen;
        meter(4, MeterType.packets) police;
        action first(bit<32> stamp) {{ h.w.one = stamp; }}
        action second(bit<32> stamp) {{ h.w.two = stamp; }}
        table ones {{ key = {{ h.w.key: exact; }} actions = {{ first; }} size = {size}; }}
        table twos {{ key = {{ h.w.key: ternary; }} actions = {{ second; }} size = 64; }}
        apply {{
            ones.apply();
            seen.count(0);
            twos.apply();
            police.execute_meter(0, h.w.three);
            h.w.three = h.w.three + {last};
            if (h.w.one != h.w.two || h.w.one == 0) {{ digest<told_t>(1, {{ h.w.key }}); }}
        }}
    """)


def stamps(one, two=None, keys=(1,)):
    def entries(action, stamp, keys):
        return {"entries": [{"match": {"key": key}, "action": action, "params": {"stamp": stamp}} for key in keys]}

    return {"tables": {"ones": entries("first", one, keys), "twos": entries("second", two or one, ["_"])}}


RING = 5
FUNCTIONS = {
    **catalogue().functions,
    "t/stamp": stamper(100),
    "t/other": stamper(200),
    # Keys go round from 0 to RING - 1. It counts packets, and those that do not follow the one before.
    "u/count": function(f"""
        register<bit<32>>(1) next;
        counter(2, CounterType.packets) seen;
        apply {{
            next.read(h.w.one, 0);
            if (h.w.one != h.w.key) {{ seen.count(1); }}
            seen.count(0);
            next.write(0, h.w.key == {RING - 1} ? 32w0 : h.w.key + 1);
        }}
    """),
}


def config(function, settings=None, path=1):
    """Its one instance is named after its function."""
    return ChainConfig({function: Role(function, settings)}, {path: (Visit(0, ((Task(function, 0),),)),)})


def load(device, chain, function, settings=None, path=1):
    device.deploy(TOKEN, InstanceSpec(function, function))
    device.configure(TOKEN, chain, made := config(function, settings, path))
    return made


def words(key, path=1):
    return nsh.wrap(key.to_bytes(4) + bytes(12), path)


def counted(device, chain):
    (role,) = device.inspect([chain], reports=True)["chains"][chain].values()
    return {cell["index"]: cell["packets"] for cell in role["reports"]["program"]["Ingress.seen"]}


class Rack(ExitStack):
    """A server in front of a switch, and drivers for it."""

    def __init__(self, service):
        super().__init__()
        self.service, self.server = service, None
        self.endpoint = Endpoint("unix", f"{self.enter_context(tempfile.TemporaryDirectory())}/s")
        self.serve(True)
        self.callback(self.serve, False)

    def serve(self, serving):
        if self.server:
            self.server.close()
        self.server = Server(self.service, self.endpoint) if serving else None

    def driver(self, functions=FUNCTIONS):
        return self.enter_context(P4Device("one", self.endpoint, None, functions, **PATIENT))

    def send(self, wrapped, device=None):
        """What comes back. The device is given what is for its hosts."""
        (left,) = self.service.switch.run([Frame(wrapped)])
        if left and left[0].port == CPU_PORT:
            return next((self._again(each) for each in device.admit([left[0].data])), None)
        return nsh.unwrap(left[0].data)[1] if left else None

    def stamped(self, key=1, path=1):
        left = self.send(words(key, path))
        return left and tuple(int.from_bytes(left[at : at + 4]) for at in (4, 8, 12))

    def _again(self, payload):
        ((left,),) = self.service.switch.run([Frame(payload, CPU_PORT)])
        return nsh.unwrap(left.data)[1]
