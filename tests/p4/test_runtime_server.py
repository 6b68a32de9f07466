"""The P4Runtime server against the specification, on a small pipeline, and against finsy's own controller."""

import asyncio
import os
import random
import signal
import stat
import tempfile
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import finsy as fy
import grpc
import pytest
from finsy.p4client import P4RpcStatus
from finsy.proto import U128, p4i, p4r, p4r_grpc
from google.protobuf import text_format

from nfweave.models.errors import InputError
from nfweave.models.p4.changes import Entry
from nfweave.models.p4.runtime import credentials, externs, target
from nfweave.models.p4.runtime.externs import Extern
from nfweave.models.p4.runtime.schema import Schema, read_call, read_key
from nfweave.models.tls import Tls, identity
from nfweave.models.wiring import Endpoint
from nfweave.nodes.p4.runtime.server import Server
from nfweave.nodes.p4.runtime.service import Service
from nfweave.nodes.p4.switch import CPU_PORT, Frame, Switch
from tests.nodes.agents import keys_fixture  # noqa: F401
from tests.waiting import until

PIPELINE = {
    "structs": {
        "packet_t": [["a", 16], ["b", 32], ["out", 16], ["colour", 8]],
        "meta_t": [["port", 16]],
        "give_t": [["port", 16], ["value", 16]],
        "digest_t": [["a", 16], ["b", 32]],
    },
    "headers": {"p": "packet_t"},
    "metadata": "meta_t",
    "digest": "digest_t",
    "registers": {"cells": 4096},
    "meters": {"police": 4},
    "actions": {
        "give": {"args": "give_t", "instructions": ["mov m.port t.port", "mov h.p.out t.value", "return"]},
        "tell": {"instructions": ["mov f.digest.a h.p.a", "mov f.digest.b h.p.b", "extern f.digest", "return"]},
        "skip": {"instructions": ["return"]},
    },
    "tables": {
        "rules": {
            "key": [["h.p.a", "exact"], ["h.p.b", "ternary"]],
            "actions": ["give", "tell"],
            "default": "skip",
            "size": 4,
        },
        "routes": {"key": [["h.p.b", "lpm"]], "actions": ["give"], "default": "skip", "size": 4},
    },
    "instructions": [
        *("rx m.port", "extern f.arrival", "extract h.p", "table rules", "table routes"),
        "mov e.police.index h.p.a",
        *("mov e.police.amount 1", "extern e.police.execute", "mov h.p.colour e.police.colour"),
        *("emit h.p", "tx m.port"),
    ],
}
RULES, ROUTES, GIVE, TELL, SKIP = 0x2000001, 0x2000002, 0x1000001, 0x1000002, 0x1000003
CELLS, POLICE, DIGEST = 0x16000001, 0x14000001, 0x17000001


def named(number, name):
    return f'preamble {{id: {number} name: "{name}" alias: "{name}"}}'


def bits(width):
    return f"type_spec {{bitstring {{bit {{bitwidth: {width}}}}}}}"


P4INFO = text_format.Parse(
    f"""
    tables {{{named(RULES, "rules")} size: 4 initial_default_action {{action_id: {SKIP}}}
        match_fields {{id: 1 name: "a" bitwidth: 16 match_type: EXACT}}
        match_fields {{id: 2 name: "b" bitwidth: 32 match_type: TERNARY}}
        action_refs {{id: {GIVE}}} action_refs {{id: {TELL}}} action_refs {{id: {SKIP}}}}}
    tables {{{named(ROUTES, "routes")} size: 4 initial_default_action {{action_id: {SKIP}}}
        match_fields {{id: 1 name: "b" bitwidth: 32 match_type: LPM}}
        action_refs {{id: {GIVE}}} action_refs {{id: {SKIP}}}}}
    actions {{{named(GIVE, "give")}
        params {{id: 1 name: "port" bitwidth: 9}} params {{id: 2 name: "value" bitwidth: 16}}}}
    actions {{{named(TELL, "tell")}}} actions {{{named(SKIP, "skip")}}}
    registers {{{named(CELLS, "cells")} {bits(64)} size: 4096}}
    meters {{{named(POLICE, "police")} spec {{unit: PACKETS}} size: 4}}
    digests {{{named(DIGEST, "digest_t")} type_spec {{struct {{name: "digest_t"}}}}}}
    controller_packet_metadata {{{named(0x4000001, "packet_in")}}}
    controller_packet_metadata {{{named(0x4000002, "packet_out")}}}
    type_info {{structs {{key: "digest_t"
        value {{members {{name: "a" {bits(16)}}} members {{name: "b" {bits(32)}}}}}}}}}
    """,
    p4i.P4Info(),
)
SCHEMA = Schema(P4INFO)
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE
Set = p4r.SetForwardingPipelineConfigRequest


def packet(a=0, b=0):
    return a.to_bytes(2) + b.to_bytes(4) + bytes(3)


def rule(a, value=1, metadata=b"", action="give"):
    entry = Entry("rules", (a, (0, 0)), action, (0, value) if action == "give" else (), 1)
    return p4r.Entity(table_entry=p4r.TableEntry.FromString(SCHEMA.encode(entry, metadata)))


def entity(text):
    return text_format.Parse(text, p4r.Entity())


class Client:
    def __init__(self, channel, election_id):
        self.stub, self.outbox = p4r_grpc.P4RuntimeStub(channel), SimpleQueue()
        self.stream = self.stub.StreamChannel(iter(self.outbox.get, None), timeout=120)
        self.first = self.bid(election_id)

    def bid(self, election_id, **more):
        self.id = U128.encode(election_id)
        update = p4r.MasterArbitrationUpdate(**{"device_id": 1, "election_id": self.id} | more)
        self.outbox.put(p4r.StreamMessageRequest(arbitration=update))
        self.before = []
        return self.told()

    def told(self):
        try:
            while not (message := next(self.stream)).HasField("arbitration"):
                self.before.append(message)
        except grpc.RpcError as error:
            return error.code().name
        return fy.GRPCStatusCode(message.arbitration.status.code).name, U128.decode(message.arbitration.election_id)

    def write(self, *updates, **more):
        """The call's code, or each update's."""
        updates = [p4r.Update(type=kind, entity=each) for kind, each in updates]
        try:
            self.stub.Write(p4r.WriteRequest(**{"device_id": 1, "election_id": self.id, "updates": updates} | more))
        except grpc.RpcError as error:
            return codes(error, len(updates))
        return "OK"

    def read(self, *entities):
        try:
            responses = self.stub.Read(p4r.ReadRequest(device_id=1, entities=entities))
            return [each for response in responses for each in response.entities]
        except grpc.RpcError as error:
            return codes(error, len(entities))

    def set(self, action, **config):
        config = p4r.ForwardingPipelineConfig(**{"p4info": P4INFO} | config)
        try:
            self.stub.SetForwardingPipelineConfig(Set(device_id=1, election_id=self.id, action=action, config=config))
        except grpc.RpcError as error:
            return error.code().name
        return "OK"


def codes(error, count):
    if error.code() != grpc.StatusCode.UNKNOWN:
        return error.code().name
    details = P4RpcStatus.from_bytes(dict(error.trailing_metadata())["grpc-status-details-bin"]).details
    return [details[place].canonical_code.name if place in details else "OK" for place in range(count)]


class Bench:
    def __init__(self, stack, switch):
        self.stack, self.switch = stack, switch
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(suffix=" 100%?")))
        self.service = stack.enter_context(Service(P4INFO, switch))
        self.endpoint = stack.enter_context(Server(self.service, Endpoint("unix", f"{self.folder}/s"))).endpoint

    def client(self, election_id):
        client = Client(self.stack.enter_context(grpc.insecure_channel(target(self.endpoint))), election_id)
        self.stack.callback(client.outbox.put, None)
        return client

    def outputs(self, *values):
        return [int.from_bytes(left.data[6:8]) for (left,) in self.service.switch.run(Frame(packet(a)) for a in values)]


def start():
    return Switch(PIPELINE, memory_mb=128)


@pytest.fixture
def fresh():
    with ExitStack() as stack:
        yield Bench(stack, start)


@pytest.fixture(scope="module")
def shared():
    with ExitStack() as stack:
        bench = Bench(stack, start)
        bench.primary = bench.client(5)
        yield bench


@pytest.fixture
def client(shared):
    assert shared.primary.set(Set.VERIFY_AND_COMMIT) == "OK"
    return shared.primary


def test_finsys_controller_drives_it(fresh):
    async def control():
        options = fy.SwitchOptions(p4info=P4INFO, p4force=True)
        async with asyncio.timeout(120), fy.Switch("one", target(fresh.endpoint), options) as switch:
            assert switch.is_primary
            route = fy.P4TableEntry(
                "routes", match=fy.Match(b="0x0a000000/8"), action=fy.Action("give", port=CPU_PORT, value=7)
            )
            telling = fy.P4TableEntry("rules", match=fy.Match(a=1), action=fy.Action("tell"), priority=3)
            await switch.insert([route, telling, fy.P4DigestEntry("digest_t", max_list_size=1)])
            rates = fy.P4MeterConfig(cir=1, cburst=0, pir=1, pburst=0)
            await switch.modify(
                [fy.P4RegisterEntry("cells", index=9, data=2**64 - 1), fy.P4MeterEntry("police", index=1, config=rates)]
            )
            packets, digests = switch.read_packets(), switch.read_digests("digest_t")
            coming = asyncio.gather(anext(packets), anext(digests))
            await asyncio.sleep(0)
            await switch.write([fy.P4PacketOut(packet(1, 0x0A010203))])
            heard, digest = await coming
            assert (heard.payload, digest.data) == (packet(1, 0x0A010203)[:6] + b"\0\7\2", [{"a": 1, "b": 0x0A010203}])
            await switch.write([digest.ack()])

            async def read(wanted):
                return [each async for each in switch.read(wanted)]

            schema = switch.p4info
            found = await read(fy.P4TableEntry())
            assert [each.encode(schema) for each in found] == [telling.encode(schema), route.encode(schema)]
            assert [each.data for each in await read(fy.P4RegisterEntry("cells"))][8:11] == [0, 2**64 - 1, 0]
            assert [each.config for each in await read(fy.P4MeterEntry("police"))] == [None, rates, None, None]
            await switch.delete_all()
            assert await read(fy.P4TableEntry()) == []

    asyncio.run(control())


def test_the_highest_election_id_ever_seen_is_the_primary(fresh):
    one = fresh.client(5)
    two = fresh.client(3)
    assert (one.first, two.first) == (("OK", 5), ("ALREADY_EXISTS", 5))
    assert (one.write((INSERT, rule(1))), two.write((INSERT, rule(2)))) == ("OK", "PERMISSION_DENIED")
    assert two.read(entity("table_entry {}")) == [rule(1)]
    assert fresh.client(5).first == "INVALID_ARGUMENT"
    assert (two.bid(1 << 64), one.told()) == (("OK", 1 << 64), ("ALREADY_EXISTS", 1 << 64))
    assert (one.write(), one.set(Set.VERIFY_AND_COMMIT)) == ("PERMISSION_DENIED",) * 2
    two.outbox.put(None)
    assert one.told() == ("NOT_FOUND", 1 << 64)
    assert (one.bid(6), one.write(), two.write()) == (("NOT_FOUND", 1 << 64), *["PERMISSION_DENIED"] * 2)
    assert one.bid(1 << 64) == ("OK", 1 << 64)
    assert (one.write(device_id=2), one.write(role="other")) == ("NOT_FOUND",) * 2
    assert one.bid(4) == ("NOT_FOUND", 1 << 64)
    assert one.bid(4, device_id=2) == "FAILED_PRECONDITION"
    crowd = [fresh.client(number) for number in range(17)]
    assert [each.first for each in crowd[-2:]] == [("NOT_FOUND", 1 << 64), "RESOURCE_EXHAUSTED"]


def test_each_update_has_its_own_error_and_the_rest_take_effect(shared, client):
    updates = [(INSERT, rule(1)), (INSERT, rule(1, 9)), (MODIFY, rule(2)), (DELETE, rule(2))]
    updates += [(INSERT, rule(a, a)) for a in range(2, 6)]
    assert client.write(*updates) == ["OK", "ALREADY_EXISTS", *["NOT_FOUND"] * 2, *["OK"] * 3, "RESOURCE_EXHAUSTED"]
    assert client.write((MODIFY, rule(2, 22)), (DELETE, rule(3, action=None)), (MODIFY, rule(4, action=None))) == "OK"
    assert shared.outputs(1, 2, 3, 4, 5) == [1, 22, 0, 4, 0]


@pytest.mark.parametrize("atomicity", ["ROLLBACK_ON_ERROR", "DATAPLANE_ATOMIC"])
def test_a_batch_can_be_all_or_none(shared, client, atomicity):
    client.write((INSERT, rule(1, metadata=b"mine")))
    cell = entity(f'register_entry {{register_id: {CELLS} index {{}} data {{bitstring: "\\1"}}}}')
    updates = (DELETE, rule(1)), (INSERT, rule(2)), (MODIFY, cell), (DELETE, rule(3))
    assert client.write(*updates, atomicity=atomicity) == [*["ABORTED"] * 3, "NOT_FOUND"]
    assert client.read(entity(f'table_entry {{table_id: {RULES} metadata: "mine"}}')) == [rule(1, metadata=b"mine")]
    assert (shared.outputs(1, 2), shared.service.switch.read("cells", 0, 1)[0]) == ([1, 0], 0)
    assert client.write(*updates[:3], atomicity=atomicity) == "OK"
    assert (shared.outputs(1, 2), shared.service.switch.read("cells", 0, 1)[0]) == ([0, 1], 1)


A = 'match {field_id: 1 exact {value: "\\1"}}'
IN_RULES, IN_ROUTES = f"table_id: {RULES} priority: 1", f"table_id: {ROUTES}"
SKIPS = f"action {{action {{action_id: {SKIP}}}}}"


def gives(*params):
    listed = " ".join(f'params {{param_id: {number} value: "{value}"}}' for number, value in params)
    return f"action {{action {{action_id: {GIVE} {listed}}}}}"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f"table_id: 7 {A} {SKIPS}", "NOT_FOUND"),
        (f"{IN_RULES} {SKIPS}", "INVALID_ARGUMENT"),
        (f"{IN_RULES} {A}", "INVALID_ARGUMENT"),
        (f"{IN_RULES} {A} {A} {SKIPS}", "INVALID_ARGUMENT"),
        (f"table_id: {RULES} {A} {SKIPS}", "INVALID_ARGUMENT"),
        (f"{IN_ROUTES} priority: 1 {SKIPS}", "INVALID_ARGUMENT"),
        (f"{IN_ROUTES} {A} {SKIPS}", "INVALID_ARGUMENT"),
        (f"{IN_ROUTES} is_const: true {SKIPS}", "INVALID_ARGUMENT"),
        (f"{IN_ROUTES} is_default_action: true {SKIPS}", "INVALID_ARGUMENT"),
        (f"{IN_ROUTES} idle_timeout_ns: 5 {SKIPS}", "INVALID_ARGUMENT"),
        (f"{IN_ROUTES} action {{action {{action_id: {TELL}}}}}", "INVALID_ARGUMENT"),
        (f'{IN_ROUTES} match {{field_id: 1 lpm {{value: "\\1" prefix_len: 31}}}} {SKIPS}', "INVALID_ARGUMENT"),
        (f'{IN_ROUTES} match {{field_id: 1 lpm {{value: "\\0" prefix_len: 33}}}} {SKIPS}', "INVALID_ARGUMENT"),
        (f'{IN_RULES} {A} match {{field_id: 2 ternary {{value: "\\0" mask: "\\0"}}}} {SKIPS}', "INVALID_ARGUMENT"),
        (f'{IN_RULES} {A} match {{field_id: 2 ternary {{value: "\\3" mask: "\\1"}}}} {SKIPS}', "INVALID_ARGUMENT"),
        (f'{IN_RULES} match {{field_id: 1 exact {{value: "\\1\\0\\0"}}}} {SKIPS}', "OUT_OF_RANGE"),
        (f"{IN_RULES} match {{field_id: 1 exact {{}}}} {SKIPS}", "OUT_OF_RANGE"),
        (IN_ROUTES + " " + gives((1, "\\1")), "INVALID_ARGUMENT"),
        (IN_ROUTES + " " + gives((1, "\\1"), (2, "\\1"), (2, "\\1")), "INVALID_ARGUMENT"),
        (IN_ROUTES + " " + gives((1, "\\2\\0"), (2, "\\1")), "OUT_OF_RANGE"),
    ],
)
def test_a_malformed_entry_is_refused(shared, text, code):
    before = shared.primary.read(entity("table_entry {}"))
    assert shared.primary.write((INSERT, entity(f"table_entry {{{text}}}"))) == [code]
    assert shared.primary.read(entity("table_entry {}")) == before


@pytest.mark.parametrize(
    ("kind", "wrong", "code"),
    [
        (0, rule(1), "INVALID_ARGUMENT"),
        (INSERT, entity(f"meter_entry {{meter_id: {POLICE}}}"), "INVALID_ARGUMENT"),
        (MODIFY, entity(f"meter_entry {{meter_id: {POLICE} config {{cir: 2 pir: 1}}}}"), "INVALID_ARGUMENT"),
        (MODIFY, entity(f"meter_entry {{meter_id: {POLICE} index {{index: -1}}}}"), "INVALID_ARGUMENT"),
        (MODIFY, entity(f"meter_entry {{meter_id: {POLICE} index {{index: 4}}}}"), "OUT_OF_RANGE"),
        (MODIFY, entity(f"register_entry {{register_id: {CELLS} data {{bool: true}}}}"), "INVALID_ARGUMENT"),
        (MODIFY, entity(f"digest_entry {{digest_id: {DIGEST}}}"), "NOT_FOUND"),
        (INSERT, entity("counter_entry {}"), "NOT_FOUND"),
        (MODIFY, externs.entity(Extern.CELLS, ["cells", 4095, 2, 0]), "OUT_OF_RANGE"),
        (MODIFY, externs.entity(Extern.SWAP, [["other", 0, 0, 0]]), "NOT_FOUND"),
        (MODIFY, externs.entity(Extern.SWAP, b"\xff"), "INVALID_ARGUMENT"),
    ],
)
def test_other_wrong_updates_are_refused(client, kind, wrong, code):
    assert client.write((kind, wrong)) == [code]


def test_a_default_entry_is_modified_read_and_reset(shared, client):
    wanted = entity(f"table_entry {{{IN_ROUTES} is_default_action: true}}")
    changed = entity(f"table_entry {{{IN_ROUTES} is_default_action: true {gives((1, 'a'), (2, 'b'))}}}")
    initial = client.read(wanted)
    assert initial == [entity(f"table_entry {{{IN_ROUTES} is_default_action: true {SKIPS}}}")]
    assert (client.write((MODIFY, changed)), client.read(wanted), shared.outputs(0)) == ("OK", [changed], [98])
    assert client.read(entity("table_entry {}")) == []
    assert (client.write((MODIFY, wanted)), client.read(wanted), shared.outputs(0)) == ("OK", initial, [0])


def test_a_read_filters(client):
    rules = rule(1, metadata=b"x"), rule(2, metadata=b"y" * 99), rule(3, action="tell")
    client.write(*[(INSERT, each) for each in rules])
    padded = 'match {field_id: 1 exact {value: "\\0\\0\\0\\1"}}'
    for text, found in [
        *((f"{match} {priority}", [0]) for match in (A, padded) for priority in ("", "priority: 1")),
        ('metadata: "x"', [0]),
        (f'metadata: "{"y" * 99}"', [1]),
        (f"action {{action {{action_id: {TELL}}}}}", [2]),
        ("priority: 2", []),
    ]:
        assert client.read(entity(f"table_entry {{table_id: {RULES} {text}}}")) == [rules[each] for each in found]
    assert client.read(entity("table_entry {}"), entity("table_entry {priority: 1}")) == ["OK", "INVALID_ARGUMENT"]


def test_cells_are_filled_swapped_and_read_in_runs(client):
    swaps = [externs.entity(Extern.SWAP, [["cells", 1, expected, 8], ["cells", 0, None, 9]]) for expected in (6, 5)]
    fill = externs.entity(Extern.CELLS, ["cells", 1, 2, 5])
    assert client.write(*[(MODIFY, each) for each in (fill, *swaps)]) == ["OK", "ABORTED", "OK"]
    (found,) = client.read(externs.entity(Extern.CELLS, [["cells", 0, 4]]))
    assert memoryview(externs.content(found.extern_entry)).cast("Q").tolist() == [9, 8, 5, 0]
    assert client.write((MODIFY, swaps[0]), atomicity="DATAPLANE_ATOMIC") == "UNIMPLEMENTED"


def test_a_digest_is_held_back_until_it_is_acknowledged(shared, client):
    def heard(*values):
        shared.service.switch.inject(Frame(packet(1, b)) for b in values)
        client.bid(5)
        return [
            (each.digest.list_id, [d.struct.members[1].bitstring[0] for d in each.digest.data])
            for each in client.before
        ]

    client.write((INSERT, rule(1, action="tell")))
    assert heard(1) == []
    hour = 3600 * 10**9
    config = f"config {{max_list_size: 2 max_timeout_ns: {hour} ack_timeout_ns: {hour}}}"
    client.write((INSERT, entity(f"digest_entry {{digest_id: {DIGEST} {config}}}")))
    assert heard(1, 1, 2, 1, 3) == [(1, [1, 2])]
    client.outbox.put(p4r.StreamMessageRequest(digest_ack=p4r.DigestListAck(digest_id=DIGEST, list_id=1)))
    assert (heard(), heard(1)) == ([], [(2, [3, 1])])
    client.write((MODIFY, entity(f"digest_entry {{digest_id: {DIGEST}}}")))
    assert [b for _, values in heard(1, 1, 2) for b in values] == [1, 1, 2]


def test_only_the_primary_sends_packets_and_they_must_fit(shared, client):
    backup = shared.client(1)
    for sender, number, payload, code in (backup, 1, packet(), 7), (client, 5, bytes(20_000), 3):
        sender.outbox.put(p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=payload)))
        sender.bid(number)
        assert [(each.error.canonical_code, each.error.WhichOneof("details")) for each in sender.before] == [
            (code, "packet_out")
        ]


def test_the_pipeline_is_fixed_and_committing_it_clears_the_switch(shared, client):
    client.write((INSERT, rule(1)))
    assert client.set(Set.VERIFY_AND_COMMIT, p4info=p4i.P4Info()) == "INVALID_ARGUMENT"
    assert client.set(Set.VERIFY_AND_COMMIT, p4_device_config=b"{}") == "INVALID_ARGUMENT"
    assert [client.set(each) for each in (Set.VERIFY, Set.RECONCILE_AND_COMMIT, Set.COMMIT)] == [
        "OK",
        "OK",
        "NOT_FOUND",
    ]
    assert shared.outputs(1) == [1]
    assert client.set(Set.VERIFY_AND_COMMIT, cookie={"cookie": 77}) == "OK"
    assert (shared.outputs(1), client.read(entity("table_entry {}"))) == ([0], [])
    request = p4r.GetForwardingPipelineConfigRequest(device_id=1, response_type="COOKIE_ONLY")
    assert client.stub.GetForwardingPipelineConfig(request).config == p4r.ForwardingPipelineConfig(
        cookie={"cookie": 77}
    )


def test_a_data_plane_that_dies_comes_back_empty_and_keeps_its_election_id(fresh):
    client = fresh.client(5)
    client.write((INSERT, rule(1)))
    os.kill(fresh.service.switch.pid, signal.SIGKILL)
    assert client.told() == "UNAVAILABLE"
    until(lambda: client.read(entity("table_entry {}")) == [])
    assert fresh.client(4).first[1] == 5


def test_the_socket_is_its_owners_and_is_not_taken_over(shared):
    assert stat.S_IMODE(Path(shared.endpoint.host).stat().st_mode) & 0o077 == 0
    with pytest.raises(InputError, match="something listens there already"):
        Server(shared.service, shared.endpoint)


def test_tcp_lets_in_only_the_controller(shared, keys):
    anywhere = Endpoint("ssl", "127.0.0.1", 0)
    with pytest.raises(InputError, match="anyone who can reach"):
        Server(shared.service, anywhere)

    def answer(channel):
        with channel:
            return p4r_grpc.P4RuntimeStub(channel).Capabilities.future(p4r.CapabilitiesRequest(), 60).code().name

    with Server(shared.service, anywhere, Tls.in_folder(keys, "agent", "one")) as server:
        address, options = server.endpoint.address, [("grpc.ssl_target_name_override", identity("agent", "one"))]
        holders = [credentials(Tls.in_folder(keys, *each)).to_client_credentials() for each in ((), ("agent", "two"))]
        nameless = grpc.ssl_channel_credentials((keys / "ca.pem").read_bytes())
        controller, *others = (answer(grpc.secure_channel(address, each, options)) for each in (*holders, nameless))
        assert controller == "OK"
        assert {*others, answer(grpc.insecure_channel(address))} <= {"UNAVAILABLE", "UNAUTHENTICATED"}


def test_entries_are_encoded_as_protobuf_would_and_read_back_unchanged():
    draw = random.Random(1)
    for _ in range(500):
        mask, length = draw.getrandbits(draw.randrange(33)), draw.randrange(33)
        args = draw.getrandbits(9), draw.getrandbits(draw.randrange(17))
        for entry in (
            Entry("rules", (draw.getrandbits(16), (draw.getrandbits(32) & mask, mask)), "give", args, 1 + mask // 4),
            Entry("routes", ((draw.getrandbits(length) << 32 - length, length),), "give", args),
        ):
            encoded, table = SCHEMA.encode(entry, draw.randbytes(draw.randrange(300))), SCHEMA.named[entry.table]
            message = p4r.TableEntry.FromString(encoded)
            assert message.SerializeToString() == encoded
            assert (read_key(table, message), *read_call(table, message.action.action), message.priority) == entry[1:]
