"""The host's side of nf_rate_limiter."""

from nfweave.fpga.cores.base import Commit, Core, Lease

_FASTEST = (1 << 34) - 1  # kbit/s: far more than any core carries


class RateLimiter(Core):
    function, block = "rate_limiter", "police"

    def prepare(self, slot: int, lease: Lease) -> Commit:
        buckets = [self._bucket(**each) for each in self.settings(lease)["buckets"]]

        def commit() -> None:
            if slot not in self.leases:
                self.registers["refill"].write(slot=slot)
            self.registers["buckets"].write(
                slot=slot, forward=buckets[0], reverse=buckets[-1], shared=len(buckets) == 1
            )

        return commit

    def forget(self, slot: int) -> None:
        """The slot's next chain starts with a refill."""

    def _bucket(self, rate: int, burst_bytes: int) -> int:
        size = burst_bytes * self.registers.block.constants["tokens_per_byte"]
        return self.registers.block.layouts["bucket"].pack(rate=min(-(-rate // 1000), _FASTEST), size=size)
