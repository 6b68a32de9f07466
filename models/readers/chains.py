"""Checks the names in a chain, and puts its functions in the order that its policies give."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from nfweave.models.blocks import Behaviour
from nfweave.models.chains import Chain
from nfweave.models.edges import check_edges
from nfweave.models.errors import BadValueError, check_known, suggest
from nfweave.models.policies import arrange, check_labels
from nfweave.models.settings import check_settings
from nfweave.models.switching import port_protocols


class ChainChecker:
    def __init__(self, sites: Collection[str], functions: Mapping[str, Behaviour]) -> None:
        self._sites = sites
        self._functions = functions
        self._arrange = lru_cache(1024)(arrange)

    def __call__(self, chain: Chain) -> Chain:
        check_known("site", [chain.source], self._sites, "from")
        check_known("site", chain.exits, self._sites, "to")
        check_known("site", chain.avoid, self._sites, "avoid")
        check_known("function", chain.functions, self._functions, "functions")
        self._check_rules(chain)
        self._check_config(chain)
        if chain.match and port_protocols(chain.match) == ():
            raise BadValueError("packets of this protocol have no ports", "use tcp, udp or sctp", "match", "proto")
        if not (chain.policies or chain.branches or chain.skippable or chain.signals or chain.mice_first):
            return chain
        functions = self._arrange(chain.functions, chain.policies, chain.branches)
        check_labels(chain.branches, self._functions)
        arranged = chain.model_copy(update={"functions": functions})
        check_edges(arranged, self._functions)
        return arranged

    def _check_rules(self, chain: Chain) -> None:
        apart = chain.anti_affinity.functions if chain.anti_affinity else ()
        for key, verb, names in (
            ("config", "configured", chain.configs),
            ("pin", "pinned", chain.pin or ()),
            ("anti_affinity", "kept apart", apart),
        ):
            for name in names:
                if name not in chain.functions:
                    cause = f"'{name}' is {verb}, but is not among the chain's functions"
                    raise BadValueError(cause, suggest(name, chain.functions), key, name)
        for name, sites in (chain.pin or {}).items():
            check_known("site", sites, self._sites, "pin", name)
        if chain.affinity == "high" and sum(map(chain.functions.count, set(apart))) > 1:
            raise BadValueError("high affinity puts together what anti_affinity keeps apart", "drop one", "affinity")

    def _check_config(self, chain: Chain) -> None:
        for name, settings in chain.configs.items():
            # A firewall's and a NAT's are models, checked as they were read.
            if not isinstance(settings, dict):
                continue
            function = self._functions[name]
            try:
                if function.source:
                    from nfweave.models.p4.profiles import check_contents

                    check_contents(function.source, settings)
                elif function.blocks:
                    check_settings(function.blocks, settings)
            except BadValueError as error:
                raise BadValueError(error.cause, error.fix, "config", name, *error.at) from None
