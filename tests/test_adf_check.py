"""`towline check`: statuses, findings and the starter bindings file."""

import json

import pytest
from support.adf import activity, expression, location, reference, set_variable


def check(factory, *args, status=0):
    report = json.loads(factory.towline.run("check", factory.folder, "--json", *args, status=status).stdout)
    return {pipeline["name"]: pipeline for pipeline in report["pipelines"]}


def statuses(report):
    return {name: pipeline["status"] for name, pipeline in report.items()}


def wait(name="Wait", seconds=0, **options):
    return activity(name, "Wait", waitTimeInSeconds=seconds, **options)


def call(child):
    return activity(f"Call {child}", "ExecutePipeline", pipeline=reference("Pipeline", child))


def test_a_pipeline_is_as_bad_as_what_it_calls(factory):
    factory.pipeline("Plain", wait(), activity("Off", "Teleport", extra={"state": "Inactive"}))
    factory.pipeline("Notebook", activity("Train", "DatabricksNotebook"))
    factory.pipeline("Odd", activity("Jump", "Teleport"))
    factory.pipeline("Ring", call("Ring2"), call("Notebook"))
    factory.pipeline("Ring2", call("Ring"))
    factory.pipeline("Lost", call("Nowhere"))
    factory.pipeline("Top", call("Odd"), call("Lost"))
    (factory.folder / "pipeline" / "Torn.json").write_text("{")

    report = check(factory, status=1)
    assert statuses(report) == {
        "Plain": "runnable",
        "Notebook": "needs-binding",
        "Odd": "unsupported",
        "Ring": "needs-binding",
        "Ring2": "needs-binding",
        "Lost": "invalid",
        "Top": "invalid",
        "Torn": "invalid",
    }
    assert report["Top"]["missing"] == ["pipeline Nowhere"]
    text = factory.towline.run("check", factory.folder, "--fail-on", "never").stdout.decode()
    assert "8 pipelines: 1 runnable, 3 needs-binding, 1 unsupported, 3 invalid" in text


def test_fail_on(factory):
    factory.pipeline("Notebook", activity("Train", "DatabricksNotebook"))
    factory.pipeline("Odd", activity("Jump", "Teleport"))
    check(factory)
    check(factory, "--fail-on", "unsupported", status=1)
    assert list(check(factory, "notebook", "--fail-on", "unsupported")) == ["Notebook"]
    check(factory, "notebook", "--fail-on", "needs-binding", status=1)
    factory.towline.run("check", factory.folder, "--fail-on", "sometimes", status=2)


MISTAKES = [
    (wait(seconds=expression("@add(1")), "invalid", "[0].typeProperties.waitTimeInSeconds.value", "expected , or )"),
    (wait(seconds="@pipeline().parameters.n"), "invalid", "[0].typeProperties.waitTimeInSeconds", "no parameter"),
    (wait(seconds="@variables('n')"), "invalid", "[0].typeProperties.waitTimeInSeconds", "no variable"),
    (wait(seconds="@activity('X').output"), "invalid", "[0].typeProperties.waitTimeInSeconds", "no activity"),
    (wait(seconds="@item()"), "invalid", "[0].typeProperties.waitTimeInSeconds", "inside a ForEach"),
    (wait(seconds="soon"), "invalid", "[0].typeProperties.waitTimeInSeconds", "not a whole number"),
    (wait(policy={"timeout": "1h"}), "invalid", "[0].policy.timeout", "d.hh:mm:ss"),
    (wait(after="Ghost"), "invalid", "", "Ghost"),
    (activity("Each", "ForEach", activities=[]), "invalid", "[0].typeProperties.items", "needs items"),
    (
        activity("Add", "AppendVariable", variableName="v", value=1),
        "invalid",
        "[0].typeProperties.variableName",
        "Array",
    ),
    (wait(seconds="@activity('Other').output"), "warning", "[0].typeProperties.waitTimeInSeconds", "depend on it"),
    (
        activity("Each", "ForEach", items=[1], activities=[set_variable("Set", "V", "@string(item())")]),
        "warning",
        "[0].typeProperties.activities[0].typeProperties.variableName",
        "share the variable",
    ),
]


@pytest.mark.parametrize(("mistake", "level", "path", "message"), MISTAKES)
def test_a_finding_names_its_place(factory, mistake, level, path, message):
    factory.pipeline("Main", mistake, wait("Other"), variables={"v": ""})
    (finding,) = check(factory, status=int(level == "invalid"))["Main"]["findings"]
    assert (finding["level"], finding["path"]) == (level, "$.properties.activities" + path)
    assert finding["file"].endswith("pipeline/Main.json") and message in finding["message"]


def test_what_is_allowed_draws_no_finding(factory):
    factory.pipeline(
        "Main",
        wait("First", extra={"description": "@ not an expression"}),
        activity("Keep", "Filter", after="First", items=[1], condition="@equals(item(), pipeline().Parameters.N)"),
        activity(
            "Loop",
            "Until",
            after="Keep",
            expression="@equals(activity('inner').status, pipeline()?.parameters?.optional)",
            activities=[wait("Inner", "@length(activity('FIRST').status)")],
        ),
        parameters={"n": 1},
    )
    assert check(factory)["Main"]["findings"] == []


def test_the_starter_file_lists_what_to_bind(factory):
    factory.service("Lake", "AzureBlobFS", url="https://lake.example")
    files = factory.dataset("Files", "Binary", "Lake", location=location("raw"))
    factory.pipeline(
        "Main",
        activity("List", "GetMetadata", dataset=files, fieldList=["exists"]),
        activity("Train", "SynapseNotebook", parameters={"env": "@pipeline().globalParameters.env"}),
    )
    check(factory, "--write-bindings", "starter.json")
    path = factory.towline.folder / "starter.json"
    starter = json.loads(path.read_text())
    assert starter["linkedServices"] == {"Lake": None}
    assert starter["globalParameters"] == {"env": None}
    assert starter["activities"] == {"Main/Train": None}
    assert len(check(factory, "--bind", path)["Main"]["findings"]) == 3

    filled = {
        "linkedServices": {"lake": "."},
        "globalParameters": {"env": "a"},
        "activities": {"Main/Train": {"output": {}}},
    }
    path.write_text(json.dumps(filled))
    assert statuses(check(factory, "--bind", path)) == {"Main": "runnable"}
    check(factory, "--write-bindings", "starter.json", status=1)
    assert json.loads(path.read_text()) == filled


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        ({"linkedService": {}}, "is not known"),
        ({"secrets": {"a": 1}}, "$.secrets['a']: must be a string"),
        ({"activities": {"Train": {"output": {}}}}, "PIPELINE/ACTIVITY"),
        ({"activities": {"Main/Train": {"command": "python x.py"}}}, "list of strings"),
    ],
)
def test_malformed_bindings_are_refused(factory, bindings, message):
    factory.pipeline("Main", wait())
    factory.bindings = bindings
    assert message in factory.towline.run("check", factory.folder, *factory.bind(), status=2).stderr


def test_a_run_starts_nothing_of_an_invalid_pipeline(factory):
    factory.pipeline("Child", wait(seconds="@nope()"))
    factory.bindings["activities"]["Main/Mark"] = {"command": ["touch", str(factory.towline.folder / "started")]}
    report = factory.run(activity("Mark", "Custom"), call("Child"), status=2)
    assert "Child.json" in report.stderr and not (factory.towline.folder / "started").exists()
