"""The examples of partitioned copies, run as their READMEs say."""

import shutil
from pathlib import Path

import pytest
from support.readers import duck

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def run_example(towline, postgres, name, *args):
    folder = shutil.copytree(EXAMPLES / name, towline.folder / name)
    postgres.execute((folder / "setup.sql").read_text())
    towline.env["SALES_DB"] = postgres.url
    return folder / "lake", towline.run("run", folder, *args, "--bind", folder / "bindings.json").stderr


@pytest.mark.parametrize("expression", ["year(ModifiedDate)", "SalesOrderDetailID % 7"])
def test_dynamic_range(towline, postgres, expression):
    lake, messages = run_example(
        towline, postgres, "dynamic-range", "CopyByExpression", "-p", f"expression={expression}"
    )
    rows = duck(f"SELECT * FROM '{lake}/raw/SalesOrderDetail/*.parquet' ORDER BY 1")
    assert len(rows) == 50_000
    assert rows == postgres.rows(f"SELECT *, {expression} FROM Sales.SalesOrderDetail ORDER BY 1")
    assert "4 splits" in messages


def test_partitioned_query(towline, postgres):
    lake, messages = run_example(towline, postgres, "partitioned-query", "CopyShippedOrders")
    rows = duck(f"SELECT * FROM '{lake}/raw/shipped/*.parquet' ORDER BY 1")
    assert len(rows) == 20_000
    assert rows == postgres.rows("SELECT order_id, customer_id, total FROM orders WHERE status = 'shipped' ORDER BY 1")
    assert "4 splits" in messages
