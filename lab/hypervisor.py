"""The hypervisor on a switch with no driver: planes are written straight to it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nfweave.models.p4.allocation import Allocator, Guest, Plane, Update
from nfweave.models.p4.compiler import compile_program
from nfweave.models.p4.entries import ProgramConfig, resolve
from nfweave.models.p4.language import read_program
from nfweave.models.p4.pipeline import PIPELINE
from nfweave.models.p4.programs import example
from nfweave.nodes.p4.lowering import lowered
from nfweave.nodes.p4.switch import Frame, Switch


def packaged(name: str) -> Guest:
    """With its sample entries."""
    program, config = example(name)
    return Guest(compile_program(program), resolve(program, config))


def written(source: str, **config: object) -> Guest:
    program = read_program(source, "program.p4")
    return Guest(compile_program(program), resolve(program, ProgramConfig.model_validate(config)))


def over_ethernet(ingress: str, declarations: str = "", egress: str = "", *, tagged: bool = False) -> str:
    """A program's source, with `meta.word` and a header `tag`. It may add that, or if `tagged` it parses it."""
    both = "inout headers_t hdr, inout metadata_t meta"
    return f"""#include <nfweave.p4>
        header tag_t {{ bit<64> value; }}
        struct headers_t {{ ethernet_t ethernet; tag_t tag; }}
        struct metadata_t {{ bit<64> word; }}
        parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {{
            state start {{ packet.extract(hdr.ethernet); {"packet.extract(hdr.tag); " * tagged}transition accept; }}
        }}
        control Ingress({both}, inout standard_metadata_t std) {{ {declarations} apply {{ {ingress} }} }}
        control Egress({both}, inout standard_metadata_t std) {{ apply {{ {egress} }} }}
        control Idle({both}) {{ apply {{}} }}
        control Deparse(packet_out packet, in headers_t hdr) {{ apply {{ packet.emit(hdr); }} }}
        V1Switch(Parse(), Idle(), Ingress(), Egress(), Idle(), Deparse()) main;"""


class Hypervisor(Switch):
    def __init__(self, ports: Sequence[str] = (), trunks: Sequence[int] = (), **options: Any) -> None:
        """`trunks` are the ports that NSH may come by. The options are those of Switch."""
        super().__init__(lowered(PIPELINE), ports, **options)
        self.allocator = Allocator(trunks)
        self.commit(self.allocator.base())

    def write(self, update: Update) -> Update:
        for fill in update.zero:
            self.fill(*fill)
        self.commit([*update.prepare, *([update.flip] if update.flip else [])], atomic=False)
        self.commit(update.tidy, atomic=False)
        self.allocator.commit(update)
        return update

    def host(self, name: str, plane: Plane) -> Update:
        return self.write(self.allocator.load(name, plane))

    def clear(self) -> None:
        for name in self.allocator.placements:
            self.write(self.allocator.remove(name))
        self.notices()

    def lookups_for(self, frame: Frame) -> Counter[str]:
        """By table."""
        before = self._looked_up()
        self.run([frame])
        return self._looked_up() - before

    def _looked_up(self) -> Counter[str]:
        return Counter({table: sum(counts) for table, counts in self.lookups().items()})
