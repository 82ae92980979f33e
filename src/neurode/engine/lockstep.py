"""Tapes that run side by side, a thread each, and meet between their stages."""

import time
from functools import cached_property

from numpy.typing import DTypeLike

from neurode.engine.cpu import aligned_zeros
from neurode.engine.jit import Pointer, kernel
from neurode.engine.machine import give_way, increment, observe
from neurode.engine.tape import Tape
from neurode.engine.threads import Team

SPINS = 2000  # about 30 µs of waiting before a thread offers its core to others
FEWEST_PASSES, MOST_PASSES = 16, 256  # between looks at whether the machine is busy
WATCH = 0.03  # seconds that one look covers, at least
STARVED = 0.6  # a thread that had its core for less than this share of the time was competing for it


@kernel
def _meet(arrivals: Pointer, broken: Pointer, parties: int) -> None:
    everyone = (increment(arrivals) // parties + 1) * parties
    spins = 0
    while observe(arrivals) < everyone:
        spins += 1
        if spins > SPINS:
            if observe(broken):
                return
            give_way()


class Lockstep:
    """On a busy machine every meeting would wait for the scheduler, so there one thread runs all the stages in turn.

    The operations are the same either way, and so is the result.
    """

    def __init__(self, dtype: DTypeLike, threads: int, team: Team) -> None:
        self.tapes, self._team = [Tape(dtype) for _ in range(threads)], team
        self._arrivals, self._broken = aligned_zeros((1,), "int64"), aligned_zeros((1,), "int64")
        self._stages: list[tuple[Tape, int, int]] = []
        self._starts = [0] * threads
        self._passes, self._pause, self._alone_until = FEWEST_PASSES, 0.1, 0.0
        self._worked = self._elapsed = 0.0

    def meet(self) -> None:
        """End a stage. The last one must be ended too."""
        if len(self.tapes) > 1:
            for number, tape in enumerate(self.tapes):
                self._stages.append((tape, self._starts[number], tape.length))
                tape.call(_meet, self._arrivals, self._broken, len(self.tapes))
                self._starts[number] = tape.length

    @cached_property
    def _alone(self) -> Tape:
        return Tape.spliced(self._stages)

    def run(self, start: int = 0, stop: int = 1, step: int = 1, passes_before: int = 0) -> None:
        if len(self.tapes) == 1:
            return self.tapes[0].run(start, stop, step, passes_before)
        position = start
        while position < stop:
            end = min(position + self._passes * step, stop)
            request = position, end, step, passes_before, (position - start) // step
            if time.monotonic() < self._alone_until:
                self._alone.run(*request)
            elif self._together(request):
                self._passes = min(4 * self._passes, MOST_PASSES)
            else:
                self._passes, self._pause = FEWEST_PASSES, min(2 * self._pause, 8)
                self._alone_until = time.monotonic() + self._pause
            position = end
        return None

    def _together(self, request: tuple[int, ...]) -> bool:
        """Run on all threads, and tell whether each seems to have a core to itself."""

        def run(thread: int) -> float:
            begun = time.thread_time()
            self.tapes[thread].run(*request)
            return time.thread_time() - begun

        begun = time.monotonic()
        try:
            worked = min(self._team.each(run, len(self.tapes)))
        except BaseException:
            self._broken[0] = 1  # releases whoever waits for a thread that will not come
            raise
        self._worked, self._elapsed = self._worked + worked, self._elapsed + time.monotonic() - begun
        if self._elapsed < WATCH:
            return True
        share, self._worked, self._elapsed = self._worked / self._elapsed, 0.0, 0.0
        return share > STARVED
