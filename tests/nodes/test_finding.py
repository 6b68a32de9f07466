"""Finding single flows on a server, through its agent."""

from contextlib import closing
from ipaddress import ip_address

import pytest

from nfweave.models.drivers import RefusedError
from nfweave.models.finding import leaving
from nfweave.models.flows import FlowRecord
from nfweave.models.rules import NatConfig
from tests.nodes.agents import keys_fixture  # noqa: F401
from tests.nodes.servers import TOKEN, WEB, install
from tests.nodes.test_agent import ServerBench


def test_a_flow_is_found_by_its_header_on_either_side_of_a_nat_and_in_its_own_chain_only(keys):
    flows = [WEB._replace(src=ip_address("10.1.0.0") + n) for n in range(1, 300)]
    records = [
        FlowRecord(key, key.flow_hash(), 1, {"address": f"203.0.113.{n % 4}", "port": 2048 + 256 * (n // 4) + 64})
        for n, key in enumerate(flows)
    ]
    with closing(ServerBench(keys)) as bench:
        for chain, paths in (("web", (1, 2)), ("other", (3, 4))):
            install(bench.device, "nat", chain=chain, paths=paths, settings={"nat": NatConfig(public="203.0.113.0/30")})
        bench.device.migrate(TOKEN, "nat", "web", records)
        asked = [records[7].key, leaving(records[200]), WEB._replace(dst_port=80)]
        assert list(bench.part.find_flows("nat", "web", asked)) == [records[7], records[200]]
        assert not bench.part.find_flows("nat", "other", asked)
        with pytest.raises(RefusedError):
            bench.part.find_flows("nat", "absent", asked)
