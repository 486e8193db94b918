"""Excel workbooks that openpyxl writes, and cells that only other programs write."""

import datetime as dt
import zipfile

import openpyxl
import pyarrow.parquet as pq
import pytest
from openpyxl.cell.rich_text import CellRichText, InlineFont, TextBlock
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900
from support.readers import converted


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.fixture
def path(towline):
    return towline.folder / "in.xlsx"


@pytest.fixture
def read(towline, path):
    def read(book, *options):
        book.save(path)
        return converted(towline, path, *options).to_pydict()

    return read


def rewrite(path, parts):
    with zipfile.ZipFile(path) as archive:
        old = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in (old | parts(old)).items():
            archive.writestr(name, text)


def with_cells(path, cells, strings=""):
    """One column, without a header or cell references, and with a prefix on every name."""
    rows = "".join(f"<x:row>{cell}</x:row>" for cell in cells)
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    sheet = f'\ufeff<x:worksheet xmlns:x="{space}"><x:sheetData>{rows}</x:sheetData></x:worksheet>'
    relations = "xl/_rels/workbook.xml.rels"
    shared = '<Relationship Id="s" Target="shared.xml" Type="x/sharedStrings"/><Relationship '
    workbook().save(path)
    rewrite(
        path,
        lambda old: {
            "xl/worksheets/sheet1.xml": sheet,
            "xl/shared.xml": f"<sst>{strings}</sst>",
            relations: old[relations].replace("<Relationship ", shared, 1),
        },
    )


@pytest.mark.parametrize("iso_dates", [False, True])
@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_values_keep_their_types(read, epoch, iso_dates):
    columns = {
        "text": ["007", " a\n<b> ", "😀"],
        "whole": [1, -(10**15), None],
        "float": [0.1, 1e-300, 3],
        "bool": [True, None, False],
        "date": [dt.date(2024, 2, 29), dt.date(1900, 2, 28), dt.date(9999, 12, 31)],
        "stamp": [dt.datetime(2024, 1, 31, 23, 59, 59, 999000), dt.datetime(1904, 1, 2), None],
        "time": [dt.time(12, 30, 1), dt.time(0, 0), None],
        "span": [dt.timedelta(hours=49, seconds=1.5), dt.timedelta(minutes=-90), None],
    }
    book = workbook(list(columns), *zip(*columns.values(), strict=True))
    book.epoch, book.iso_dates = epoch, iso_dates
    assert read(book) == columns


def test_only_a_date_format_makes_a_date(read):
    formats = {'0.0 "days"': 45322, "[Red]#,##0_m": 45322, "0.00E+00": 45322, "mmm": dt.date(2024, 1, 31)}
    formats |= {"[$-409]d\\-mmm\\-yy;@": dt.date(2024, 1, 31), "[mm]:ss": dt.timedelta(days=45322)}
    book = workbook(list(formats), [45322] * len(formats))
    for cell, code in zip(book.active[2], formats, strict=True):
        cell.number_format = code
    assert read(book) == {code: [value] for code, value in formats.items()}


def test_a_mixed_column_is_text_and_errors_are_kept(read):
    rich = CellRichText("a ", TextBlock(InlineFont(b=True), "b"))
    book = workbook(["mixed", "n"], [1.5, 1], [rich, "#N/A"], [True, 2], [dt.date(2024, 1, 31), 3])
    assert read(book) == {"mixed": ["1.5", "a b", "true", "2024-01-31"], "n": ["1", "#N/A", "2", "3"]}
    assert read(book, "--null", "#N/A")["n"] == [1, None, 2, 3]


def test_gaps_and_odd_headers(read):
    book = workbook([], [None, None, "a", None, "a", 2024], [None, 0, 1, None, 2], [], [None, 1, None, None, 3, 4])
    assert list(read(book).items()) == [("column2", [0, 1]), ("a", [1, None]), ("a_2", [2, 3]), ("2024", [None, 4])]


def test_title_footer_and_no_header(towline, read, path):
    book = workbook(["Report"], [], ["a", "b"], [1, 2], [3, 4], [], ["Total", "=SUM(B4:B5)"])
    assert read(book, "--skip-rows", 1, "--skip-footer", 1) == {"a": [1, 3], "b": [2, 4]}
    assert read(book, "--skip-rows", 3, "--skip-footer", 2, "--no-header") == {"column1": [1], "column2": [2]}
    assert "--skip-rows 1" in towline.run("copy", path, "-", "--skip-footer", 1).stderr
    assert "cell B7: its formula has no saved result" in towline.refuse(path, "out.csv", "--skip-rows", 1)


def test_sheets(towline, read, path):
    book = workbook()
    for name in ("Hidden", "Sales", "1"):
        book.create_sheet(name).append([name])
    book["Hidden"].sheet_state = "hidden"
    assert read(book) == {"Sales": []}
    assert read(book, "--sheet", "hidden") == read(book, "--sheet", 2) == {"Hidden": []}
    assert read(book, "--sheet", 1) == {"1": []}
    assert "Hidden" in towline.run("copy", path, "-").stderr
    assert "Sales" in towline.refuse(path, "out.csv", "--sheet", 9)


def test_strings_of_every_kind_and_saved_formula_results(towline, path):
    strings = "<si><t>a_x000D_b_x005F_x0041_</t></si><si><r><t>c </t></r><r><t>d</t></r><rPh><t>guide</t></rPh></si>"
    cells = {
        '<x:c t="s"><x:v>0</x:v></x:c>': "a\rb_x0041_",
        '<x:c t="s"><x:v>1</x:v></x:c>': "c d",
        '<x:c t="inlineStr"><x:is><x:t> </x:t></x:is></x:c>': " ",
        '<x:c t="str"><x:f>A1</x:f><x:v>e &amp; f</x:v></x:c>': "e & f",
        '<x:c t="e"><x:f>1/0</x:f><x:v>#DIV/0!</x:v></x:c>': "#DIV/0!",
        "<x:c><x:f>1/10</x:f><x:v>0.10000000000000001</x:v></x:c>": "0.1",
    }
    with_cells(path, cells, strings)
    assert converted(towline, path, "--no-header")["column1"].to_pylist() == list(cells.values())


@pytest.mark.parametrize("stored", [["0.30000000000000004", "1.0000000000000001E-5"], ["9007199254740993", "1"]])
def test_numbers_are_as_stored(towline, path, stored):
    with_cells(path, [f"<x:c><x:v>{number}</x:v></x:c>" for number in stored])
    expected = [row[0] for row in openpyxl.load_workbook(path).active.values]
    assert converted(towline, path, "--no-header")["column1"].to_pylist() == expected


def test_a_long_sheet_with_a_late_change_and_a_pipe(towline, path):
    count = 90_000
    with_cells(path, [f"<x:c><x:v>{i}</x:v></x:c>" for i in [*range(count), 0.5]])
    assert converted(towline, path, "--no-header")["column1"].to_pylist() == [*range(count), 0.5]
    towline.copy("-", "piped.parquet", "--from-format", "xlsx", "--from-no-header", stdin=path.read_bytes())
    assert pq.read_table(towline.folder / "piped.parquet").num_rows == count + 1


def test_bad_files_are_refused(towline, path):
    with_cells(path, ['<x:c t="s"><x:v>5</x:v></x:c>'])
    assert "cell A1" in towline.refuse(path, "out.csv")
    with_cells(path, ["<x:c><x:v>12345</x:v></x:c>"])
    whole = path.read_bytes()
    for data, cause in [
        (whole.replace(b">12345<", b">12346<"), "damaged"),
        (whole[: len(whole) // 2], "damaged"),
        (b"a,b\n", "not an .xlsx"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "save it as .xlsx"),
    ]:
        path.write_bytes(data)
        message = towline.refuse(path, "out.csv")
        assert "in.xlsx" in message and cause in message
