"""Pipelines of public repositories, unedited, with local stand-ins for all their linked services."""

import csv
import gzip
import json

import openpyxl
import pytest
from support.adf_copy import serve
from support.shared import shared
from support.stores import LocalFolder

COVID = "happycode-ch+datafactory_covid19"
ODW = "Planning-Inspectorate+ODW-Service/workspace"
SAMPLES = "Azure-Samples+modern-data-warehouse-dataops"
TODAY = "2024-03-05"


@pytest.fixture
def lake(towline):
    return LocalFolder(towline.folder / "lake")


@pytest.fixture
def run(towline):
    def run(factory, pipeline, services, activities=None, **parameters):
        """`services` lead to the lake where they are a list."""
        services = dict.fromkeys(services, "./lake") if isinstance(services, list) else services
        (towline.folder / "bindings.json").write_text(
            json.dumps({"linkedServices": services, "activities": activities or {}})
        )
        (towline.folder / "parameters.json").write_text(json.dumps(parameters))
        options = "--bind", "bindings.json", "--params", "parameters.json", "--now", f"{TODAY}T12:00:00Z"
        towline.run("run", shared("adf-corpus") / factory, pipeline, *options)

    return run


def records(data, **options):
    return list(csv.reader(data.decode().splitlines(), **options))


def mappings_of(factory, pipeline):
    (step,) = json.loads((shared("adf-corpus") / factory / "pipeline" / f"{pipeline}.json").read_text())["properties"][
        "activities"
    ]
    return step["typeProperties"]["translator"]["mappings"]


def test_covid_downloads(run, lake):
    wanted = [
        {"sourceBaseURL": "unused", "sourceRelativeURL": f"x/{n}.csv", "sinkFileName": f"{n}/{n}.csv"} for n in "ab"
    ]
    lake.fill(
        {
            "configs/ecdc_file_list.json": json.dumps(wanted).encode(),
            "site/x/a.csv": b"n\n1\n",
            "site/x/b.csv": b"n\n2\n",
        }
    )
    with serve(lake.path / "site") as server:
        stores = dict.fromkeys(["ls_ablob_covidreportingsa_kaiser", "ls_adls_covidreportingdl_kaiser"], "./lake")
        run(COVID, "pl_ingest_ecdc_data", stores | {"ls_http_opendata_ecdc europa_eu": server.url})
    assert lake.files("raw/ecdc/") == {"a/a.csv": b'"n"\r\n"1"\r\n', "b/b.csv": b'"n"\r\n"2"\r\n'}


def test_covid_population(run, lake):
    rows = [[str(hash((row, column))) for column in range(13)] for row in range(50)]
    lake.write(
        "population/population_by_age.tsv.gz", gzip.compress("".join("\t".join(row) + "\n" for row in rows).encode())
    )
    run(COVID, "pl_ingest_population_data", ["ls_ablob_covidreportingsa_kaiser", "ls_adls_covidreportingdl_kaiser"])
    assert records(lake.read("raw/population/population_by_age_tsv"), delimiter="\t") == rows
    assert lake.files("population/") == {}


@pytest.mark.parametrize(
    ("table", "folder"),
    [("cases_and_deaths", "cases_deaths"), ("hospital_admissions_daily", "hospitial_admissions_daily")],
)
def test_covid_loads(run, lake, postgres, table, folder):
    postgres.execute(
        f"CREATE SCHEMA covid_reporting; CREATE TABLE covid_reporting.{table} AS SELECT 'old' country, 0 n"
    )
    lake.fill({f"processed/ecdc/{folder}/part-{n}.csv": f"country,n\nNO,{n}\n".encode() for n in (1, 2)})
    lake.write(f"processed/ecdc/{folder}/_SUCCESS", b"")
    run(
        COVID, f"pl_sqlize_{table}_data", {"ls_adls_covidreportingdl_kaiser": "./lake", "ls_sql_covid_db": postgres.url}
    )
    assert postgres.rows(f"SELECT * FROM covid_reporting.{table} ORDER BY n") == [("NO", 1), ("NO", 2)]


def test_covid_load_by_position(run, lake, postgres):
    mappings = mappings_of(COVID, "pl_sqlize_testing")
    names = [mapping["sink"]["name"] for mapping in mappings]
    columns = ", ".join(f"{name} int" for name in reversed(names))
    postgres.execute(f"CREATE SCHEMA covid_reporting; CREATE TABLE covid_reporting.testing ({columns})")
    lake.write("processed/ecdc/testing/part-0.csv", ",".join(map(str, range(1, 21))).encode())
    services = {"ls_adls_covidreportingdl_kaiser": "./lake", "ls_sql_covid_db": postgres.url}
    script = {"sql": "TRUNCATE covid_reporting.testing"}
    run(COVID, "pl_sqlize_testing", services, {"pl_sqlize_testing/Copy Testing": script})
    assert postgres.rows(f"SELECT {', '.join(names)} FROM covid_reporting.testing") == [
        tuple(mapping["source"]["ordinal"] for mapping in mappings)
    ]


def test_lichess_download(run, lake):
    name = "lichess_db_standard_rated_2013-01.pgn.zst"
    lake.write(f"site/{name}", b"not even zstd")
    with serve(lake.path / "site") as server:
        factory = "hieuimba+Lichess-Spark-DataPipeline/guess-the-elo-pipeline/datafactory"
        run(
            factory,
            "pl_download_games_to_raw",
            {"ls_lichess_database": server.url, "ls_datalakestorage": "./lake"},
            Month="2013-01",
        )
    assert lake.files("raw/") == {name: b"not even zstd"}


@pytest.mark.parametrize(
    ("pipeline", "table", "file"),
    [
        ("0_Raw_Horizon_TypeOfProcedure", "Horizon_TypeOfProcedure", "TypeOfProcedure.csv"),
        ("0_Raw_Horizon_Folder", "Horizon_ODW_vw_FolderEntity", "HorizonFolder.csv"),
    ],
)
def test_odw_extracts(run, lake, postgres, pipeline, table, file):
    mappings = mappings_of(ODW, pipeline)
    columns = ", ".join(f'{n} AS "{mapping["source"]["name"]}"' for n, mapping in enumerate(mappings))
    postgres.execute(f"CREATE SCHEMA dbo; CREATE TABLE dbo.{table} AS SELECT 'unmapped' AS other, {columns}")
    run(ODW, pipeline, {"ls_sql_hzn": postgres.url, "ls_storage": "./lake"})
    assert records(lake.read(f"odw-raw/Horizon/{TODAY}/{file}")) == [
        [mapping["sink"]["name"] for mapping in mappings],
        [str(n) for n in range(len(mappings))],
    ]


def test_odw_workbook(run, lake):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Master Data Sheet")
    for row in (["Name", "Grade"], ["A, B", 7]):
        sheet.append(row)
    lake.write(name := "odw-raw/Fileshare/SAP_HR/Chris_SAPHR_20220831.xlsx", b"")
    book.save(lake.path / name)
    run(ODW, "CopyPipeline_ahn", ["ls_storage"])
    assert records(lake.read("odw-standardised/HR/saphr/saphr.csv")) == [["Name", "Grade"], ["A, B", "7"]]


def test_odw_backup(run, lake):
    files = {"a.json": b"1", "t/_delta_log/0.json": b"2"}
    lake.fill({f"odw-config/{name}": data for name, data in files.items()})
    run(ODW, "pln_backup_odw_config", {"ls_backup_source": "./lake", "ls_backup_destination": "./lake/backup"})
    assert lake.files("backup/odw-config/") == files
    assert len(lake.files("backup-logs/copyactivity-logs/backup_odw_config/")) == 1


def test_odw_move(run, lake):
    folder = "ODW/HR/SAPHR_SharepointData/prod/MONTHLY/"
    lake.fill({folder + "a.csv": b"1", folder + "b.txt": b"2"})
    run(ODW, "pln_saphr_odw_source_odw_raw", ["ls_datalab", "ls_storage"])
    assert lake.files(f"odw-raw/SapHr/MONTHLY/{TODAY}/") == {"a.csv": b"1"}
    assert lake.files(folder) == {"b.txt": b"2"}


@pytest.mark.parametrize(
    ("factory", "pipeline", "origin", "target", "has_header"),
    [
        (
            "archive/single_tech_samples/adf_cicd",
            "IngestToBronze",
            "files/data/raw_data/On-street_Parking_Bay_Sensors/s.csv",
            "bronze/s.csv",
            True,
        ),
        (
            "archive/single_tech_samples/purview_iac",
            "IngestCustomerData",
            "datalake/dropzone/Customers.csv",
            "bronze/Customer.csv",
            False,
        ),
        (
            "azuredatafactory/adf_cicd_auto_publish",
            "copy_data",
            "datalake/bronze/cereal.csv",
            "silver/cereal.csv",
            True,
        ),
    ],
)
def test_samples(run, lake, factory, pipeline, origin, target, has_header):
    lake.write(origin, b'id,name\n01,"a,b"\n')
    parameters = {"fileName": "s.csv"} if pipeline == "IngestToBronze" else {}
    run(f"{SAMPLES}/{factory}/adf", pipeline, ["SourceDataStorage", "DataLakeStorage", "adls_connection"], **parameters)
    assert records(lake.read(f"datalake/{target}")) == [["id", "name"]] * has_header + [["01", "a,b"]]


def test_migrated_from_version_1(run, lake):
    lake.write("FTFData/conduent/a.csv", b"1,a\r\n2,b\r\n")
    run(
        "Azure+Azure-DataFactory/V1-V2Migration/sampledatasets/V2",
        "adf_First_Pipeline",
        ["LS_FileServer", "LS_Storage"],
    )
    assert lake.files("test-new/") == {"a.txt": b"1,a\n2,b\n"}
