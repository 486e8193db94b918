"""`towline check` over public factories. Run with -s to see the figures."""

import json
import re
from collections import Counter

from support.shared import shared

LAYOUT_FOLDER = re.compile(r"(pipeline|dataset|linkedservice|trigger|dataflow|credential)s?|factory", re.IGNORECASE)


def factories(corpus):
    """Each folder in the git layout, and each other file that can hold a pipeline."""
    found = set()
    for file in corpus.rglob("*"):
        if file.suffix.lower() != ".json" or file.parent.name == "linkedTemplates":
            continue
        if LAYOUT_FOLDER.fullmatch(file.parent.name):
            if file.parent.name.lower().startswith("pipeline"):
                found.add(file.parent.parent)
        elif b'"activities"' in file.read_bytes().replace(b"\0", b""):
            found.add(file)
    return sorted(found)


def test_every_factory_is_checked(towline):
    pipelines = []
    for factory in factories(shared("adf-corpus")):
        report = json.loads(towline.run("check", factory, "--json", "--fail-on", "never").stdout)
        assert report["pipelines"], factory
        pipelines += report["pipelines"]

    resolving = Counter(pipeline["status"] for pipeline in pipelines if not pipeline["missing"])
    share = (resolving["runnable"] + resolving["needs-binding"]) / resolving.total()
    print(f"\n{len(pipelines)} pipelines; of {resolving.total()} that resolve: {dict(resolving)}, {share:.1%} can run")
    assert len(pipelines) > 600
    for pipeline in pipelines:
        levels = {finding["level"] for finding in pipeline["findings"]}
        assert pipeline["status"] == "runnable" or pipeline["status"] in levels, pipeline["name"]
