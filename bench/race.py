"""Runs a job's contenders in turn, round after round, so that drift in the machine's speed touches all alike."""

import sys
from dataclasses import dataclass, field
from statistics import median

from bench.contenders import Contender, Role
from bench.dataset import Dataset
from bench.jobs import Job
from bench.lab import Lab
from bench.measure import ContenderError
from bench.trial import Trial, run_trial

# A peer this many times slower than the fastest one cannot decide a ratio, so it is not timed again.
HOPELESS = 1.3


@dataclass
class Result:
    """One contender's trials. The figures are medians."""

    contender: Contender
    trials: list[Trial] = field(default_factory=list)
    failure: str = ""  # If set, no trial counts.

    @property
    def seconds(self) -> float:
        return median(trial.usage.seconds for trial in self.trials)

    @property
    def cpu_seconds(self) -> float:
        return median(trial.usage.cpu_seconds for trial in self.trials)

    @property
    def peak_bytes(self) -> float:
        return median(trial.usage.peak_bytes for trial in self.trials)

    @property
    def output_bytes(self) -> float | None:
        return _median_of_known([trial.output_bytes for trial in self.trials])

    @property
    def read_seconds(self) -> float | None:
        return _median_of_known([trial.read_seconds for trial in self.trials])


@dataclass(frozen=True)
class Race:
    job: Job
    data: Dataset
    results: list[Result]

    def finishers(self, role: Role) -> list[Result]:
        return [result for result in self.results if result.contender.role == role and result.trials]

    @property
    def fastest_peer(self) -> Result | None:
        return min(self.finishers(Role.PEER), key=lambda result: result.seconds, default=None)

    @property
    def floor_seconds(self) -> float | None:
        return next((result.seconds for result in self.finishers(Role.FLOOR)), self.job.throttled_seconds)


def run_race(lab: Lab, job: Job, data: Dataset, contenders: list[Contender], repeats: int) -> Race:
    race = Race(job, data, [Result(contender) for contender in contenders])
    for _ in range(max(repeats, job.least_repeats)):
        for result in race.results:
            if result.failure or _is_settled(race, result):
                continue
            try:
                result.trials.append(run_trial(lab, job, data, result.contender))
                outcome = f"{result.trials[-1].usage.seconds:.3f} s"
            except ContenderError as error:
                result.trials.clear()
                outcome = result.failure = str(error)
            print(f"{job.name}: {result.contender.name}: {outcome}", file=sys.stderr, flush=True)
    return race


def _is_settled(race: Race, result: Result) -> bool:
    if not result.trials or result.contender.role in (Role.TOWLINE, Role.FLOOR):
        return False
    fastest = race.fastest_peer
    return result.contender.role == Role.CONTRAST or (
        fastest is not None and result.seconds > HOPELESS * fastest.seconds
    )


def _median_of_known(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
