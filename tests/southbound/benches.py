"""The contract's benches, for the simulated driver."""

from nfweave.models.drivers import Event
from nfweave.models.flows import HASHES
from nfweave.models.holdings import Bucket, Classifier, Meter, Rule, Steering
from nfweave.models.rules import Match
from nfweave.southbound.simulated import SimulatedDriver


class Bench:
    def __init__(self, driver, real):
        self.driver = driver
        self.real = self.part = real

    def reboot(self):
        self.driver.set_faults({self.real.part: "reboot"})

    def connect(self, connected):
        self.driver.set_faults({} if connected else {self.real.part: "down"})

    def cause_event(self):
        self.real.emit(Event("alert", "a", {}))


class DeviceBench(Bench):
    def __init__(self, scenario, name="server-b-1"):
        driver = SimulatedDriver(scenario)
        super().__init__(driver, driver.device(name))

    def passes(self, chain, path, packet):
        rules = Rule(0, "device", self.real.name, 1), Rule(1, "deliver")
        classifier = Classifier(Match(), False, Meter(1, 1), (Bucket(0, HASHES, path),))
        switch = self.driver.switch(self.real.site)
        switch.hold(chain, Steering({path: rules}, (classifier,)))
        journey = self.driver.send(self.real.site, packet)
        switch.hold(chain, None)
        return journey.lost is None


class SwitchBench(Bench):
    links = ("a-b", "b-c")

    def __init__(self, scenario):
        driver = SimulatedDriver(scenario)
        super().__init__(driver, driver.switch("b"))

    def set_carrier(self, link, up):
        self.driver.set_faults({} if up else {f"link:{link}": "down"})

    def limit_table(self, entries):
        self.real.table_size -= self.real.free_entries - entries

    def add_foreign_rule(self):
        self.real.foreign.append("drop spanning tree")

    def foreign_rules(self):
        return len(self.real.foreign)

    def output(self, packet):
        journey = self.driver.send("b", packet)
        return journey.links[0] if journey.links else None if journey.lost else "hosts"
