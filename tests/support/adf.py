"""Small builders of Data Factory JSON, and a factory folder that `towline` runs.

factory = Factory(towline)
factory.service("Lake", "AzureBlobFS", bind="./lake")
orders = factory.dataset("Orders", "Parquet", "Lake", location=location("raw", "orders"))
report = factory.run(activity("Peek", "Lookup", dataset=orders, source={"type": "ParquetSource"}))
assert report.output("Peek")["firstRow"] == {"id": 1}
"""

import json


def expression(text):
    return {"value": text, "type": "Expression"}


def reference(kind, name, **parameters):
    """`kind` is Dataset, LinkedService or Pipeline."""
    return {"referenceName": name, "type": f"{kind}Reference"} | ({"parameters": parameters} if parameters else {})


def location(container=None, folder=None, file=None, kind="AzureBlobStorageLocation"):
    fields = {"type": kind, "container": container, "folderPath": folder, "fileName": file}
    return {name: value for name, value in fields.items() if value is not None}


def activity(name, kind, /, after=(), policy=None, extra=None, **type_properties):
    """`after` is a name, a list of names, or {name: condition or conditions}. `extra` goes beside typeProperties."""
    if isinstance(after, str):
        after = [after]
    if not isinstance(after, dict):
        after = dict.fromkeys(after, "Succeeded")
    depends_on = [
        {"activity": parent, "dependencyConditions": [wanted] if isinstance(wanted, str) else wanted}
        for parent, wanted in after.items()
    ]
    made = {"name": name, "type": kind, "dependsOn": depends_on, "typeProperties": type_properties}
    return made | ({"policy": policy} if policy else {}) | (extra or {})


def copy(name, source_dataset, sink_dataset, /, **options):
    return activity(name, "Copy", extra={"inputs": [source_dataset], "outputs": [sink_dataset]}, **options)


def get(name, path, **options):
    """A call to https://api.example/, which the `web` fixture binds."""
    return activity(name, "WebActivity", url=f"https://api.example/{path}", method="GET", **options)


def set_variable(name, variable, value, **options):
    return activity(name, "SetVariable", variableName=variable, value=value, **options)


def declared(values):
    """Declarations of parameters or variables, from their defaults. One that holds "type" is kept as it is."""
    types = {str: "String", bool: "Bool", int: "Int", float: "Float", list: "Array", dict: "Object"}
    return {
        name: value
        if isinstance(value, dict) and "type" in value
        else {"type": types[type(value)], "defaultValue": value}
        for name, value in (values or {}).items()
    }


class Report(dict):
    """What `towline run --json` prints, with its `stderr`."""

    stderr = ""

    def runs(self, name):
        return [entry for entry in self["activities"] if entry["name"] == name]

    def activity(self, name):
        (entry,) = self.runs(name)
        return entry

    def output(self, name):
        return self.activity(name)["output"]

    def error(self, name):
        return self.activity(name)["error"]["message"]

    def statuses(self):
        return {entry["name"]: entry["status"] for entry in self["activities"]}


class Factory:
    """A git-layout folder named "factory" in the test's folder. `bindings` is written beside it before each run."""

    def __init__(self, towline):
        self.towline = towline
        self.folder = towline.folder / "factory"
        self.bindings = {"linkedServices": {}, "secrets": {}, "urls": {}, "globalParameters": {}, "activities": {}}

    def add(self, folder, name, properties):
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        (self.folder / folder / f"{name}.json").write_text(json.dumps({"name": name, "properties": properties}))

    def service(self, name, kind, /, bind=None, parameters=None, **type_properties):
        properties = {"type": kind, "parameters": declared(parameters), "typeProperties": type_properties}
        self.add("linkedService", name, properties)
        if bind is not None:
            self.bindings["linkedServices"][name] = str(bind)
        return reference("LinkedService", name)

    def dataset(self, name, kind, service, /, parameters=None, extra=None, **type_properties):
        """`service` is a name or a reference."""
        properties = {
            "type": kind,
            "linkedServiceName": reference("LinkedService", service) if isinstance(service, str) else service,
            "parameters": declared(parameters),
            "typeProperties": type_properties,
        }
        self.add("dataset", name, properties | (extra or {}))
        return reference("Dataset", name)

    def pipeline(self, name, *activities, parameters=None, variables=None, **extra):
        properties = {"activities": activities, "parameters": declared(parameters), "variables": declared(variables)}
        self.add("pipeline", name, properties | extra)
        return reference("Pipeline", name)

    def bind(self):
        """Writes the bindings, and returns the options that name them."""
        (self.towline.folder / "bindings.json").write_text(json.dumps(self.bindings))
        return ["--bind", "bindings.json"]

    def run_pipeline(self, name, *args, status=0, live=False):
        done = self.towline.run(
            "run", self.folder, name, *(["--live"] if live else self.bind()), "--json", *args, status=status
        )
        report = Report(json.loads(done.stdout) if done.stdout else {})
        report.stderr = done.stderr
        return report

    def run(self, *activities, parameters=None, variables=None, args=(), status=0, live=False):
        """Runs these activities as the pipeline "Main"."""
        self.pipeline("Main", *activities, parameters=parameters, variables=variables)
        return self.run_pipeline("Main", *args, status=status, live=live)

    def run_trigger(self, name, *args, status=0):
        done = self.towline.run("trigger", self.folder, name, *self.bind(), "--json", *args, status=status)
        report = Report(json.loads(done.stdout) if done.stdout else {})
        report.stderr = done.stderr
        return report
