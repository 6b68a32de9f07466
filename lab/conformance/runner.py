"""Runs cases on a target."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Literal, NamedTuple

from nfweave.lab.conformance.frames import Frame, Free
from nfweave.lab.conformance.steps import Alerts, Case, Configure, Move, Send, Spread, Step, Wait
from nfweave.lab.replay.targets import Packet, Rig, Target, Trial, UnavailableError
from nfweave.models.errors import InputError
from nfweave.models.policies import Branch
from nfweave.models.settings.config import Config
from nfweave.models.templates import template
from nfweave.models.units import SECOND

_START = 1_000_000 * SECOND


class Verdict(NamedTuple):
    case: str
    outcome: Literal["passed", "failed", "inapplicable"]
    why: str | None = None


class _WrongError(Exception):
    """The device did not do what the case expects."""


def run_cases(target: Target, cases: Iterable[Case]) -> Iterator[Verdict]:
    for case in cases:
        lacking = [name for name in case.config if name not in target.functions]
        if lacking := lacking + sorted(case.needs - set(target.abilities)):
            yield Verdict(case.title, "inapplicable", f"the device lacks {', '.join(lacking)}")
        elif case.without in target.abilities:
            yield Verdict(case.title, "inapplicable", f"it is for devices without {case.without}")
        else:
            why = _Run(target, case).fault()
            yield Verdict(case.title, "failed" if why else "passed", why)


class _Run:
    _rig: Rig

    def __init__(self, target: Target, case: Case) -> None:
        self._target, self._case, self._config = target, case, case.config
        self._chosen: dict[Free, Any] = {}
        self._waiting: list[tuple[int, Send]] = []
        self._now, self._step, self._dropped = _START, 0, 0
        self._running = ExitStack()

    def fault(self) -> str | None:
        try:
            with self._running:
                self._start()
                for number, step in enumerate(self._case.steps, 1):
                    if not (isinstance(step, Send) and self._ready(step.frame)):
                        self._flush()
                    self._step = number
                    self._take(step)
                self._flush()
                self._check_counts()
        except _WrongError as error:
            return f"at step {self._step}, {error}"
        except UnavailableError:
            raise
        except InputError as error:
            return f"at step {self._step}, the device refused: {error}"
        return None

    def _start(self) -> None:
        functions = list(self._case.config)
        branches = tuple(Branch.model_validate({"share": 0.1, **each}) for each in self._case.branches)
        trial = Trial(functions, {name: template(name) for name in functions}, _settings(self._config), branches)
        self._rig = self._running.enter_context(self._target.rig(trial))

    def _ready(self, frame: Frame | bytes) -> bool:
        return isinstance(frame, bytes) or all(free in self._chosen for free in frame.free())

    def _take(self, step: Step) -> None:
        match step:
            case Send():
                self._waiting.append((self._step, step))
            case Wait(seconds):
                self._now += round(seconds * SECOND)
            case Configure(config):
                self._config = config
                self._rig.configure(_settings(config))
            case Alerts(total) if (raised := self._rig.tally().alerted.total()) != total:
                raise _WrongError(f"{raised} alerts have been raised, not {total}")
            case Spread(choices, least) if (used := len({self._chosen[each] for each in choices})) < least:
                raise _WrongError(f"only {used} different values were chosen, not {least}")
            case Move(states):
                self._move(states)

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        frames = [self._built(send.frame) for _, send in waiting]
        packets = [Packet(frame, send.reverse, self._now) for frame, (_, send) in zip(frames, waiting, strict=True)]
        results = self._rig.send(packets) if packets else []
        for (self._step, send), frame, left in zip(waiting, frames, results, strict=True):
            if why := self._judge(send, frame, left):
                raise _WrongError(why)
            self._dropped += left is None

    def _built(self, frame: Frame | bytes) -> bytes:
        return frame if isinstance(frame, bytes) else frame.build(self._chosen)

    def _judge(self, send: Send, frame: bytes, left: bytes | None) -> str | None:
        if send.leaves == "never":
            return None if left is None else "a packet passed that should be dropped"
        if left is None:
            return "a packet was dropped that should pass"
        if callable(send.leaves):
            return send.leaves(left)
        if isinstance(send.leaves, Frame):
            for free, value in send.leaves.choices(left, self._chosen).items():
                if value not in free.among:
                    return f"{value} is not {free.meaning}"
                self._chosen[free] = value
            frame = self._built(send.leaves)
        return _difference(left, frame)

    def _check_counts(self) -> None:
        tally = self._rig.tally()
        if (counted := tally.drops.total() + tally.lost.total()) != self._dropped:
            raise _WrongError(f"{self._dropped} packets have been dropped, and {counted} counted")

    def _move(self, states: Sequence[Mapping[str, str | int | Free]]) -> None:
        self._check_counts()
        records = {function: self._rig.records(function) for function in self._case.config}
        held = [{key: str(value) for key, value in each.state.items()} for own in records.values() for each in own]
        if len(held) != len(states):
            raise _WrongError(f"there are {len(held)} flow records, not {len(states)}")
        for state in states:
            wanted = {key: str(self._chosen[each] if isinstance(each, Free) else each) for key, each in state.items()}
            if not any(wanted.items() <= each.items() for each in held):
                raise _WrongError(f"no flow record holds {wanted}")
        self._running.close()
        self._dropped = 0
        self._start()
        for function, own in records.items():
            self._rig.migrate(function, self._now, own)


def _settings(config: Mapping[str, Any]) -> dict[str, object]:
    return dict(Config.model_validate({name: each for name, each in config.items() if each is not None}))


def _difference(left: bytes, expected: bytes) -> str | None:
    if left == expected:
        return None
    if len(left) != len(expected):
        return f"a packet left with {len(left)} bytes, not {len(expected)}"
    at = next(index for index, (one, other) in enumerate(zip(left, expected, strict=True)) if one != other)
    return f"a packet left with {left[at : at + 8].hex(' ')} from byte {at}, not {expected[at : at + 8].hex(' ')}"
