"""The tables that are copied. Every value follows from its row number, so each run makes the same data."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.sql import literal

LINEITEM_ROWS_PER_SCALE_FACTOR = 6_000_000
WORDS = (
    "the of and to in is that for it as with was on be by at this have from or one had not but what all were when "
    "harbour towline vessel cargo anchor manifest customs freight berth pilot tonnage ballast voyage charter "
    'however, meanwhile, "urgent" "as-is" done.\n noted.\n naïve café Größe smörgåsbord привет δέλτα 東京 港口 ⚓ 🚢'
)


@dataclass(frozen=True)
class Shape:
    name: str
    usual_rows: int
    key: str  # An integer column, for the peers that need one to read in parallel.
    query: Callable[[int, Path], str]  # DuckDB SQL for so many rows, given a folder for scratch files.


def _lineitem(rows: int, scratch: Path) -> str:
    # The generator's row count is only close to proportional, so ask for a little more and cut.
    scale = max(0.01, 1.02 * rows / LINEITEM_ROWS_PER_SCALE_FACTOR)
    command = ["tpchgen-cli", "parquet", "--quiet", "--tables=lineitem", f"--scale-factor={scale}"]
    subprocess.run([*command, f"--output-dir={scratch}"], check=True)
    return f"SELECT * FROM read_parquet({literal(scratch / 'lineitem.parquet')}) LIMIT {rows}"


def _random(salt: int) -> str:
    """A uniform 64-bit number for row `i`. Hashing twice keeps columns with near salts independent."""
    return f"hash(hash(i * 1024 + {salt}))"


def _wide(rows: int, _scratch: Path) -> str:
    kinds = [
        "({} % 100000)::INTEGER",
        "({} % 10000000 / 100)::DECIMAL(12, 2)",
        "'code-' || {} % 200",
        "DATE '2015-01-01' + ({} % 4000)::INTEGER",
        "{} % 2 = 0",
    ]
    columns = [
        f"CASE WHEN {_random(n)} % 10 = 0 THEN {kinds[n % len(kinds)].format(_random(n + 512))} END AS c{n:03}"
        for n in range(1, 500)
    ]
    return f"SELECT i AS id, {', '.join(columns)} FROM range({rows}) t(i)"


def _text(rows: int, _scratch: Path) -> str:
    words = WORDS.split(" ")
    vocabulary = f"[{', '.join(map(literal, words))}]"

    def prose(salt: int, shortest: int, longest: int) -> str:
        count = f"({shortest} + {_random(salt)} % {longest - shortest})::BIGINT"
        word = f"{vocabulary}[1 + (hash(hash((i * 1024 + n) * 4 + {salt})) % {len(words)})::BIGINT]"
        return f"array_to_string(list_transform(range({count}), lambda n: {word}), ' ')"

    return f"SELECT i AS id, {prose(1, 3, 12)} AS title, {prose(2, 20, 320)} AS body FROM range({rows}) t(i)"


def _floats(rows: int, _scratch: Path) -> str:
    ten_years = 10 * 365 * 86_400 * 10**6
    columns = [f"({_random(n)} / 2 ** 64 - 0.5) * {10**n} AS x{n}" for n in range(1, 7)]
    columns += [f"make_timestamp((1420070400000000 + {_random(n + 8)} % {ten_years})::BIGINT) AS t{n}" for n in (1, 2)]
    return f"SELECT i AS id, {', '.join(columns)} FROM range({rows}) t(i)"


def _skewed(rows: int, _scratch: Path) -> str:
    # The first of 8 equal strides holds 31% of the rows, as with New York's taxi zones, and the first of 32 holds 15%.
    key = f"(1e9 * ({_random(1)} / 2 ** 64) ** 1.8)::BIGINT"
    return f"SELECT i AS id, {key} AS account, md5(i::VARCHAR) || md5((-i)::VARCHAR) AS note FROM range({rows}) t(i)"


SKEWED = Shape("skewed", 1_000_000, "account", _skewed)

SHAPES = {
    shape.name: shape
    for shape in [
        Shape("lineitem", 6_000_000, "l_orderkey", _lineitem),
        Shape("wide", 400_000, "id", _wide),
        Shape("text", 400_000, "id", _text),
        Shape("floats", 2_400_000, "id", _floats),
    ]
}
