"""Where a member is trained: here or on a worker, from its start or from a checkpoint."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from neurode.data.cluster import Call, Cluster, Sent
from neurode.data.paged_rows import PagedRows
from neurode.data.rows import Rows
from neurode.engine.cache import clock
from neurode.engine.threads import Team
from neurode.training.control import Control, Halt
from neurode.training.loop import Job, train
from neurode.training.member import Member

LEG = 2.0  # seconds that a member trains on a worker before it reports back


class Dispatcher:
    """Trains the jobs of one committee. On a cluster, a job whose rows are at hand goes whole to one worker."""

    def __init__(self, jobs: Sequence[Job], control: Control) -> None:
        self._control, self._lock = control, threading.Lock()
        self._sent: dict[Rows, Sent] = {}
        paged = [job.rows for job in jobs if isinstance(job.rows, PagedRows)]
        whole = not paged or (len(jobs) > 1 and all(rows.at_hand for rows in paged))
        self._cluster = control.cluster if whole else None
        # Averaging gains less from a worker than another member does, so members get their workers first.
        self._abreast = max(control.cluster.threads // len(jobs), 1) if control.cluster else 1

    def train(self, job: Job, team: Team, seconds: float) -> None:
        checkpoint, control = self._control.checkpoint, self._control
        if not checkpoint:
            self._train(job, team, seconds)
            return
        key = _key(job)
        done, finished = checkpoint.restore(key, job.member)
        control.advance(1 if finished else done / job.settings.max_iter)
        if not finished:
            self._train(replace(job, done=done, between=partial(checkpoint.keep, key, job.member)), team, seconds)
            checkpoint.finish(key, job.member)

    def _train(self, job: Job, team: Team, seconds: float) -> None:
        if self._cluster:
            self._train_afar(job, self._cluster, seconds)
        else:
            train(replace(job, abreast=self._abreast), self._control, team, seconds)

    def _send(self, rows: Rows | None, cluster: Cluster) -> Sent | None:
        if rows is None:
            return None
        with self._lock:
            if rows not in self._sent:
                self._sent[rows] = cluster.send(lambda: rows.sample)
            return self._sent[rows]

    def _train_afar(self, job: Job, cluster: Cluster, seconds: float) -> None:
        """In legs, so that the callback, the bar and the checkpoint keep up, and little dies with a worker."""
        control, member = self._control, job.member
        end = min(clock() + seconds, control.deadline)
        first = member.history.epochs - job.done
        data = self._send(job.rows, cluster), self._send(job.held_out, cluster)
        # Under a time limit the rate follows the clock, which therefore must not start again.
        leg = math.inf if end < math.inf else 0.0 if control.has_callback else LEG

        def look() -> None:
            if control.request:
                raise Halt

        while True:
            before = member.history.epochs
            task = partial(_leg, partial(Job, member, job.settings), job.units, job.keep_latest, before - first)
            try:
                (later,) = cluster.run([Call(partial(task, leg, end - clock()), data)], look)
            except Halt:
                member.history.stop_reason = control.request
                return
            vars(member).update(vars(later))
            history = member.history
            control.advance((history.epochs - before) / job.settings.max_iter)
            if history.epochs > before:
                held_out = history.held_out[-1] if job.held_out else None
                control.report(history.epochs, history.training[-1], held_out, member.network, member.live)
            if history.stop_reason != "callback":
                return
            if reason := control.reason():
                history.stop_reason = reason
                return
            job.between(history.epochs - first)


def _leg(
    begin: Callable[..., Job], units: object, keep_latest: bool, done: int, leg: float, seconds: float, *rows: Rows
) -> Member:
    """On a worker. A member that has more to do comes back as stopped by the callback."""
    job = begin(*rows, units, keep_latest, done=done)
    job = replace(job, member=job.member.copy())  # a worker in this process would get the member itself
    train(job, Control(callback=lambda progress: progress.seconds >= leg), Team(), seconds)
    return job.member


def _key(job: Job) -> str:
    """Tells a job from all others, by everything that its result depends on."""
    member = job.member
    rows = [each.full_checksum() for each in (job.rows, job.held_out) if each]
    facts = repr((job.settings, job.keep_latest, member.seed, member.history.epochs, str(member.network), rows))
    return hashlib.sha256(facts.encode() + member.live.tobytes() + member.network.free.tobytes()).hexdigest()[:24]
