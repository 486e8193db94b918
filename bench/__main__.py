"""Times towline beside its peers. Progress goes to standard error, and a report in Markdown to standard output."""

import argparse
import sys
from pathlib import Path

from bench import report
from bench.contenders import Role
from bench.jobs import JOBS, SMALL_ROWS, Job
from bench.lab import Lab
from bench.race import run_race
from bench.shapes import SHAPES, Shape

EXAMPLES = """examples:
  ./dev bench                                      every job
  ./dev bench csv-parquet --shape wide --shape text
  ./dev bench --only towline --data /dev/shm/keep  towline alone, on data that is kept for the next run"""


def jobs_named(name: str) -> list[Job]:
    jobs = [job for job in JOBS if job.name == name] or [job for job in JOBS if job.name.startswith(f"{name}-")]
    if not jobs:
        raise argparse.ArgumentTypeError(f"no job is called {name}")
    return jobs


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def size(text: str) -> str | int:
    return text if text in ("small", "usual", "large") else count(text)


def contender_prefix(text: str) -> str:
    if not any(each.name.lower().startswith(text.lower()) for job in JOBS for each in job.contenders):
        raise argparse.ArgumentTypeError(f"no contender is called {text}")
    return text.lower()


def rows_of(shape: Shape, size: str | int) -> int:
    if isinstance(size, int):
        return size
    return {"small": SMALL_ROWS, "usual": shape.usual_rows, "large": 10 * shape.usual_rows}[size]


def parse_options() -> argparse.Namespace:
    listing = "\n".join(f"  {job.name:22}{job.title}" for job in JOBS)
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"jobs:\n{listing}\n\n{EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("jobs", nargs="*", type=jobs_named, metavar="JOB", help="a job, or the first word of several (default: all)")
    add("--shape", action="append", choices=SHAPES, help="repeats (default: lineitem)")
    add("--size", type=size, default="usual", help="small (1,000 rows), usual, large (ten times) or a number of rows")
    add("--repeats", type=count, default=3, metavar="N", help="runs of each contender (default: 3)")
    add("--only", action="append", type=contender_prefix, metavar="NAME", help="a contender, or floor; repeats")
    add("--output", choices=["tmpfs", "disk"], default="tmpfs", help="where outputs and the server's data go")
    add("--data", type=Path, metavar="FOLDER", help="keep the generated inputs here, and use those that it holds")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    jobs = [job for named in options.jobs for job in named] or JOBS
    shapes = [SHAPES[name] for name in options.shape or ["lineitem"]]
    only = tuple(options.only or [""])
    races = []
    with Lab(options.output == "disk", options.data) as lab:
        for job in jobs:
            contenders = [each for each in job.contenders if each.name.lower().startswith(only)]
            for shape in ([job.shape] if job.shape else shapes) if contenders else []:
                data = lab.dataset(shape, job.rows or rows_of(shape, options.size))
                races.append(run_race(lab, job, data, contenders, options.repeats))
                print(report.race_table(races[-1]), end="\n\n", flush=True)
    print(report.targets_table(races), report.machine_line(options.output), sep="\n\n")
    results = [result for race in races for result in race.results]
    return int(any(result.failure for result in results if result.contender.role == Role.TOWLINE))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
