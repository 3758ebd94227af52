"""What users stored with version 1 opens whole, and the generated files match the models."""

import json
import re
import subprocess
import sys
import textwrap

import pytest
import yaml
from jsonschema import Draft7Validator
from mlbench.manifest.lab import read_lab
from mlbench.manifest.yaml import parse_yaml, read_yaml
from mlbench.plan.planner import make_plan
from mlbench.results.store import read_results

from tests.support import PROJECT, mlbench

V1 = PROJECT / "tests/fixtures/v1"
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
PAGES += sorted(PROJECT.glob("examples/*/README.md"))


def schema_errors(name, data):
    schema = json.loads((PROJECT / "schemas" / name).read_text("utf-8"))
    return [error.message[:300] for error in Draft7Validator(schema).iter_errors(data)]


def test_a_version_1_manifest_gives_the_same_cases(tmp_path):
    for name in ("net.mge", "build/load_and_run"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    document = read_yaml(V1 / "mlbench.yml")
    cases = {case.id: case for case in make_plan(document, tmp_path, tmp_path).cases}
    assert make_plan(document, tmp_path, tmp_path).mistakes == ()
    assert list(cases)[:8] == [
        "convert[model=lenet]",
        "convert[model=resnet]",
        "infer[model=lenet,abi=arm64-v8a]",
        "infer[model=lenet,abi=armeabi-v7a]",
        "infer[model=resnet,abi=arm64-v8a]",
        "speed",
        "gather",
        "later",
    ]
    infer = cases["infer[model=resnet,abi=arm64-v8a]"].spec
    assert (infer.timeout, infer.checks[0]["tensors"].max_err, len(infer.checks)) == (300, 0.01, 6)
    assert cases["speed"].base.push[0].source == "old/benchmark_model"


def test_a_version_1_lab_file_gives_the_same_devices():
    devices = read_lab(V1 / "lab.yml").entries()
    assert [device.kind for device in devices.values()] == ["adb", "ssh", "host", "container"]
    assert (devices["pixel"].serial, devices["pixel"].reconnect) == ("695e0514", 30)
    assert devices["cards"].slots[1].env == {"DEVICE_ID": "1"}


def holds(read, stored):
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_version_1_results_open_whole_and_give_all_reports(tmp_path):
    stored = (V1 / "results.json").read_text("utf-8")
    assert holds(json.loads(read_results(V1).model_dump_json()), json.loads(stored))
    (tmp_path / "results.json").write_text(stored, "utf-8")
    assert mlbench("report", tmp_path).returncode == 0
    for name in ("junit.xml", "summary.md", "report.html"):
        assert "model=bad" in (tmp_path / name).read_text("utf-8")


def test_generated_files_are_fresh():
    command = [sys.executable, PROJECT / "scripts/generate", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["manifest.json", "lab.json"])
def test_every_key_has_a_description_for_the_editor(name):
    schema = json.loads((PROJECT / "schemas" / name).read_text("utf-8"))
    Draft7Validator.check_schema(schema)
    models = schema["definitions"] | {"top": schema}
    assert not [
        f"{title}.{key}"
        for title, model in models.items()
        for key, field in model.get("properties", {}).items()
        if not field.get("description") and "$ref" not in field
    ]


@pytest.mark.parametrize(
    ("schema", "name"),
    [("manifest.json", "mlbench.yml"), ("lab.json", "lab.yml"), ("results.json", "results.json")],
)
def test_the_schemas_accept_version_1(schema, name):
    load = json.loads if name.endswith(".json") else yaml.safe_load
    assert schema_errors(schema, load((V1 / name).read_text("utf-8"))) == []


@pytest.mark.parametrize(
    "stage",
    [
        {"run": "x", "timout": 1},
        {"run": "x", "repeat": "many"},
        {"run": "x", "checks": [{"files": {"count": 1}}]},
        {"uses": "megengine/static-check", "with": {"modle": "a"}},
    ],
)
def test_the_schema_shows_a_mistake_in_the_editor(stage):
    assert schema_errors("manifest.json", {"version": 1, "stages": {"a": stage}})


def written_files():
    for path in sorted(PROJECT.glob("examples/*/*.yml")):
        yield pytest.param(
            path.read_text("utf-8"), path.parent, id=f"{path.parent.name}/{path.name}"
        )
    for page in PAGES:
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        for number, block in enumerate(map(textwrap.dedent, blocks)):
            if re.match(r"(#.*\n)*version: 1", block):
                yield pytest.param(block, page.parent, id=f"{page.relative_to(PROJECT)}#{number}")


@pytest.mark.parametrize(("text", "folder"), list(written_files()))
def test_every_manifest_and_lab_file_in_the_docs_and_examples_is_valid(tmp_path, text, folder):
    data = yaml.safe_load(text)
    assert schema_errors("manifest.json" if "stages" in data else "lab.json", data) == []
    if "stages" not in data:
        (tmp_path / "lab.yml").write_text(text, "utf-8")
        assert read_lab(tmp_path / "lab.yml").devices
        return
    document = parse_yaml(text, "example")
    plan = make_plan(document, folder, tmp_path)
    about_the_readers_files = (
        "gives no values|No such file|does not exist|matches no|is not a folder"
    )
    about_the_plug_in = 'unknown \\w+ "(sha256|checksum|footprint|poly)'
    excused = re.compile(f"{about_the_readers_files}|{about_the_plug_in}")
    assert [str(each) for each in plan.mistakes if not excused.search(each.message)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_every_link_in_the_docs_leads_somewhere(page):
    text = re.sub(
        r"```.*?```|`[^`\n]*`(?![^\[\n]*\])", "", page.read_text("utf-8"), flags=re.DOTALL
    )
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors_of(path)):
            broken.append(f"{target}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
