"""Leasing for a device whose NAT chooses ports in this process, as an FPGA's and a P4 switch's do."""

from collections.abc import Callable, Mapping

from nfweave.models.drivers import Event
from nfweave.models.stocks import News, Seat, Stock
from nfweave.state.nat.leaser import Leaser
from nfweave.state.nat.shares import Terms
from nfweave.state.proxy import StateProxy


class HostLeaser(Leaser):
    def __init__(self, proxy: StateProxy, emit: Callable[[Event], None]) -> None:
        self._rung: set[Stock] = set()
        self._stocks: dict[str, set[Stock]] = {}
        super().__init__(proxy, self._gather, emit)

    def new_stock(self) -> Stock:
        return Stock(self._rung.add)

    def follow_stocks(self, chain: str, stocks: Mapping[Stock, Terms]) -> None:
        """As `follow`. The flows of a stock that is left out have ended."""
        for stock in self._stocks.pop(chain, set()) - stocks.keys():
            with stock.lock:
                stock.holder = None
        if stocks:
            self._stocks[chain] = set(stocks)
        self.follow(chain, dict(stocks.items()))

    def forget_all(self) -> None:
        for chain in list(self._stocks):
            self.follow_stocks(chain, {})

    def _gather(self) -> Mapping[Seat, News]:
        stocks = [self._rung.pop() for _ in range(len(self._rung))]
        return {stock: stock.news() for stock in dict.fromkeys(stocks)}
