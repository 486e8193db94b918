"""Holds towline's figures against a job's targets."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.race import Race, Result

MIB = 1 << 20
MEMORY_LIMIT_BYTES = 256 * MIB
MEMORY_LIMIT_WORKERS = 2
LARGEST_SIZE_RATIO = 1.10
CPU_SHARE_AT_THE_FLOOR = 1 / 3
READ_TIME_NOISE = 1.05


@dataclass(frozen=True)
class Verdict:
    subject: str
    measured: str
    target: str
    met: bool


def verdicts(race: Race, ours: Result) -> Iterator[Verdict]:
    """Leaves out what cannot be judged because a peer or the floor was not timed."""
    job, peer = race.job, race.fastest_peer
    if ways := list(_ways_to_be_fast(race, ours)):
        measured, target = ", ".join(way.measured for way in ways), ", or ".join(way.target for way in ways)
        yield Verdict("speed", measured, target, any(way.met for way in ways))
    if job.workers <= MEMORY_LIMIT_WORKERS:
        peak = ours.peak_bytes
        yield Verdict(
            "memory", f"{peak / MIB:.0f} MiB", f"under {MEMORY_LIMIT_BYTES // MIB}", peak < MEMORY_LIMIT_BYTES
        )
    if peer is None or job.speedup is None:
        return
    name = peer.contender.name
    if job.near_floor and peer.seconds < job.speedup * ours.seconds:
        share = ours.cpu_seconds / peer.cpu_seconds
        yield Verdict("client CPU", f"{share:.2f} of {name}'s", "a third", share <= CPU_SHARE_AT_THE_FLOOR)
    if ours.output_bytes and peer.output_bytes:
        ratio = ours.output_bytes / peer.output_bytes
        yield Verdict(
            "size", f"{ratio:.2f} of {name}'s", f"at most {LARGEST_SIZE_RATIO:.2f}", ratio <= LARGEST_SIZE_RATIO
        )
    if ours.read_seconds and peer.read_seconds:
        ratio = ours.read_seconds / peer.read_seconds
        yield Verdict(
            "time to read", f"{ratio:.2f} of {name}'s", f"at most {READ_TIME_NOISE}", ratio <= READ_TIME_NOISE
        )


def _ways_to_be_fast(race: Race, ours: Result) -> Iterator[Verdict]:
    job, peer, floor = race.job, race.fastest_peer, race.floor_seconds
    if job.speedup and peer:
        ratio = peer.seconds / ours.seconds
        yield Verdict(
            "speed", f"{ratio:.2f}x as fast as {peer.contender.name}", f"{job.speedup}x", ratio >= job.speedup
        )
    if job.near_floor and floor:
        ratio = ours.seconds / floor
        yield Verdict(
            "speed", f"{ratio:.2f}x the floor", f"within {job.near_floor}x of the floor", ratio <= job.near_floor
        )
    if job.under_seconds:
        target = f"under {job.under_seconds * 1000:.0f} ms"
        yield Verdict("speed", f"{ours.seconds * 1000:.0f} ms", target, ours.seconds < job.under_seconds)
