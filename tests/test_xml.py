"""XML, against documents that ElementTree writes and reads."""

import datetime as dt
import gzip
import xml.etree.ElementTree as ET
from decimal import Decimal

import pytest
from support.readers import converted


@pytest.fixture
def read(towline):
    def read(text, *options, name="in.xml"):
        (towline.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return converted(towline, name, *options)

    return read


@pytest.fixture
def refuse(towline):
    def refuse(text, *options):
        (towline.folder / "in.xml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return towline.refuse("in.xml", "out.parquet", *options)

    return refuse


ORDERS = """<?xml version="1.0"?>
<!-- <order id="0"/> -->
<orders xmlns="urn:shop" xmlns:x="urn:extra" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <order id="1">
    <zip>007</zip><day>2024-01-31</day><x:total currency="EUR">19.90</x:total>
    <line><sku>a</sku></line><paid>true</paid><line><sku>b</sku></line>
  </order>
  <order id="2">
    <zip/><day/><x:total>5.00</x:total><paid xsi:nil="true"/>
    <line><sku>c</sku></line>
  </order>
  <order id="3"/>
</orders>"""


def test_attributes_and_children_are_columns(read):
    assert read(ORDERS).to_pydict() == {
        "@id": [1, 2, 3],
        "zip": ["007", "", None],
        "day": [dt.date(2024, 1, 31), None, None],
        "x:total": [{"@currency": "EUR", "#text": Decimal("19.90")}, {"@currency": None, "#text": 5}, None],
        "line": [[{"sku": "a"}, {"sku": "b"}], [{"sku": "c"}], None],
        "paid": [True, None, None],
    }


def test_unroll_and_paths_take_one_element_for_a_list_of_one(read):
    paths = ["id=@id", "sku=line/sku", "first=line[0].sku", "total=$['x:total'].#text"]
    assert read(ORDERS, "--unroll", "line", *(f"--path={path}" for path in paths)).to_pydict() == {
        "id": [1, 1, 2, 3],
        "sku": ["a", "b", "c", None],
        "first": ["a", "a", "c", None],
        "total": [Decimal("19.90"), Decimal("19.90"), 5, None],
    }


FEED = "<rss><channel><title>t</title><n:item><a>1</a></n:item><n:item><a>2</a></n:item></channel></rss>"


@pytest.mark.parametrize("records", ["item", "n:item", "//item", "/rss/channel/item", "$.rss.channel.item"])
def test_records_are_named_by_a_path(read, records):
    assert read(FEED, "--records", records)["a"].to_pylist() == [1, 2]


def test_records_are_not_guessed_where_data_would_be_left_out(refuse):
    assert "--records /rss/channel/n:item" in refuse(FEED)
    assert "--records /all/order/line" in refuse('<all><order id="1"><line a="1"/><line a="2"/></order></all>')
    assert "<total>" in refuse("<all>" + '<r a="1"/>' * 800_000 + "<total>1</total></all>")
    assert "no element" in refuse(FEED, "--records", "entry")


@pytest.mark.parametrize(
    "text",
    ["<r><a>1</a><b>x</b></r>", "<all><r><a>1</a><b>x</b></r></all>", "<f><all><r><a>1</a><b>x</b></r></all></f>"],
)
def test_a_single_record(read, text):
    assert read(text).to_pylist() == [{"a": 1, "b": "x"}]


def test_text_is_what_elementtree_reads(read):
    text = """<!DOCTYPE all [<!-- it's > --> <!ENTITY co "A &amp; &b;"> <!ENTITY b "B&#38;#38;">]>
    <all>
    <r a="x>&#10;y\n'"><t> &lt;&co;&#x1F600;&amp;lt; </t></r>
    <r a='"'><t>a<![CDATA[<r>&amp;]]]><!-- </r> -->b\r\nc<?pi </t>?></t></r>
    <r a=""><t> </t></r>
    </all>"""
    assert read(text).to_pylist() == [{"@a": r.get("a"), "t": r.findtext("t")} for r in ET.fromstring(text)]


def test_text_among_elements_keeps_its_tags(read):
    text = '<all><r><p>a &amp; <b c="d">e</b> f</p></r><r><p>g</p></r></all>'
    assert read(text, "--path", "p=p.#text")["p"].to_pylist() == ['a &amp; <b c="d">e</b> f', "g"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-15", "windows-1252"])
def test_declared_encodings(read, encoding):
    root = ET.fromstring('<all><r é="€"/><r é="ß"/></all>')
    assert read(ET.tostring(root, encoding, xml_declaration=True))["@é"].to_pylist() == ["€", "ß"]


def test_a_large_compressed_file_with_a_late_change(read):
    root = ET.Element("all")
    for i in range(30_000):
        ET.SubElement(ET.SubElement(root, "r", i=str(i)), "t").text = f"<{i}> " * 10
    ET.SubElement(root[-1], "t").text = "again"
    table = read(gzip.compress(ET.tostring(root), 1), "--parallel", 3, name="in.xml.gz")
    assert table.to_pylist() == [{"@i": int(r.get("i")), "t": [t.text for t in r]} for r in root]


def test_an_external_entity_is_not_read(towline, refuse):
    (towline.folder / "other.txt").write_text("elsewhere")
    message = refuse('<!DOCTYPE all [<!ENTITY e SYSTEM "other.txt">]>\n<all><r>&e;</r><r/></all>')
    assert "line 2" in message and "&e;" in message and "elsewhere" not in message


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"<r><a>&nbsp;</a></r></all>", "&nbsp;"),
        (b"<r><a>&loop;</a></r></all>", "too far"),
        (b"<r><a>x & y</a></r></all>", "&amp;"),
        (b"<r><a>&#xD800;</a></r></all>", "no character"),
        (b"<r><a>\xe9</a></r></all>", "--encoding"),
        (b"<r><a>1</b></r></all>", "not valid XML"),
        (b'<r a="1" a="2"/></all>', "twice"),
        (b"<r><a>1</a>", "cut short"),
        (b"<r/></al", "cut short"),
        (b"<r>" + b"<a>" * 5000, "deep"),
    ],
)
def test_bad_xml_is_refused_with_its_line(refuse, bad, cause):
    message = refuse(b'<!DOCTYPE all [<!ENTITY loop "&loop;">]><all>\n<r/><r/>\n' + bad)
    assert "in.xml, line 3" in message and cause in message


def test_it_cannot_be_written(towline):
    assert "xml" in towline.refuse("-", "out.xml", stdin=b"a\n1\n", status=2)
