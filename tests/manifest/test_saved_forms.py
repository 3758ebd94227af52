"""A file reads the same however it was saved."""

import codecs
import json

import pytest
import yaml
from mlbench import compare
from mlbench.base.errors import InputError
from mlbench.manifest.lab import read_lab
from mlbench.manifest.mistakes import ManifestError
from mlbench.manifest.yaml import parse_yaml, read_yaml
from mlbench.results.store import read_results

from tests.planning import plan_of
from tests.support import PROJECT, cases_of, mlbench

MANIFEST = """\
version: "1"
stages:
  模型 🙂:
    push: é 模.txt
    run: |
      cat "é 模.txt"
      echo done
    checks:
      - log: {matches: "^übung\\ndone$"}
"""
FORMS = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-no-mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no-final-newline": lambda text: text.rstrip("\n").encode(),
}
YAML_FORMS = FORMS | {
    "json": lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
    "json-on-one-line": lambda text: json.dumps(yaml.safe_load(text), separators=",:").encode(),
    "markers": lambda text: f"---\n{text}...\n".encode(),
}


@pytest.mark.parametrize("form", YAML_FORMS)
def test_a_manifest_reads_the_same(tmp_path, form):
    (tmp_path / "m.yml").write_bytes(YAML_FORMS[form](MANIFEST))
    assert read_yaml(tmp_path / "m.yml").data == yaml.safe_load(MANIFEST)


@pytest.mark.parametrize("form", YAML_FORMS)
def test_a_lab_file_reads_the_same(tmp_path, form):
    text = "version: 1\ndevices:\n  手机: {kind: adb, serial: '0123', labels: [é]}\n"
    (tmp_path / "lab.yaml").write_bytes(YAML_FORMS[form](text))
    phone = read_lab(tmp_path / "lab.yml").devices["手机"]
    assert (phone.serial, phone.labels) == ("0123", ["é"])


@pytest.mark.parametrize("form", FORMS)
def test_a_list_file_reads_the_same(tmp_path, form):
    (tmp_path / "list").write_bytes(FORMS[form]("# models\nlenet\n\n  模型  fp16 # slow\n"))
    cases = plan_of(tmp_path, "a: {matrix: {m: {list: list}}, run: './x ${{ matrix.m.args }}'}")
    assert {key: case.spec.run for key, case in cases.items()} == {
        "a[m=lenet]": "./x ",
        "a[m=模型 fp16]": "./x fp16",
    }


def test_a_list_file_takes_a_spaced_path_in_quotes_and_refuses_binary_data(tmp_path):
    stage = "a: {matrix: {m: {list: list}}, run: x, env: {M: '${{ matrix.m }}'}}"
    (tmp_path / "list").write_text('"my 模型 #2.onnx" fp16 # slow\nc#.onnx\n', "utf-8")
    names = [case.spec.env["M"] for case in plan_of(tmp_path, stage).values()]
    assert names == ["my 模型 #2.onnx", "c#.onnx"]
    (tmp_path / "list").write_bytes(b"lenet\nab\0c\n")
    with pytest.raises(ManifestError, match="list:2: this is not text"):
        plan_of(tmp_path, stage)


@pytest.mark.parametrize("form", FORMS)
def test_a_text_tensor_reads_the_same(tmp_path, form):
    (tmp_path / "é 模.txt").write_bytes(FORMS[form]("# übung\n0.5 1\n2 3\n"))
    found = compare(tmp_path / "é 模.txt", {"x": [[0.5, 1], [2, 3]]}, max_err=0)
    assert (found.status, found.compared) == ("passed", 1)


@pytest.mark.parametrize("form", FORMS)
def test_a_baseline_reads_the_same(tmp_path, form):
    stored = PROJECT / "tests/fixtures/v1/results.json"
    (tmp_path / "b.json").write_bytes(FORMS[form](stored.read_text("utf-8")))
    assert read_results(tmp_path / "b.json").model_dump_json() == (
        read_results(stored).model_dump_json()
    )


@pytest.mark.parametrize("locale", [{"LANG": "C"}, {"LC_ALL": "C"}, {"LC_ALL": "POSIX"}])
def test_odd_paths_and_a_yaml_ending_work_in_the_c_locale(tmp_path, locale):
    folder = tmp_path / "my 项目 [1]"
    folder.mkdir()
    (folder / "mlbench.yaml").write_bytes(FORMS["utf-16"](MANIFEST))
    (folder / "é 模.txt").write_text("übung\n", "utf-8")
    done = mlbench("run", cwd=folder, env={"LC_ALL": "", "LC_CTYPE": ""} | locale)
    assert done.returncode == 0, done.stdout + done.stderr
    assert cases_of(folder)["模型 🙂"]["status"] == "passed"


def test_anchors_and_merge_keys_are_followed(tmp_path):
    cases = plan_of(
        tmp_path,
        """
        a: {<<: *common}
        b: {<<: [{repeat: 3}, *common], run: own}
        """,
        head="x-common: &common {run: shared, repeat: 2, tags: [t]}\n",
    )
    assert [(c.spec.run, c.spec.repeat, c.spec.tags) for c in cases.values()] == [
        ("shared", 2, ["t"]),
        ("own", 3, ["t"]),
    ]


def test_a_lab_file_has_a_place_for_anchors_too(tmp_path):
    (tmp_path / "lab.yml").write_text(
        "version: 1\nx-phone: &phone {kind: adb, labels: [gpu]}\n"
        "devices: {a: {<<: *phone, serial: A}, b: {<<: *phone, serial: B}}\n"
    )
    devices = read_lab(tmp_path / "lab.yml").devices.values()
    assert [(d.serial, d.labels) for d in devices] == [("A", ["gpu"]), ("B", ["gpu"])]


def test_a_legacy_encoding_is_named_rather_than_guessed(tmp_path):
    (tmp_path / "m.yml").write_bytes("version: 1\nname: café\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"m.yml:2: byte 0xe9 is not valid UTF-8.*Save"):
        read_yaml(tmp_path / "m.yml")


def test_two_manifests_of_one_name_are_ambiguous(tmp_path):
    for name in ("mlbench.yml", "mlbench.yaml"):
        (tmp_path / name).write_text(MANIFEST, "utf-8")
    done = mlbench("plan", cwd=tmp_path)
    assert (done.returncode, "both mlbench.yml and mlbench.yaml" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a:\n\tb: 1\n", "2:1: not valid YAML.*spaces, not tabs"),
        ("a: {abi: ${{ matrix.abi }}}\n", "1:.*put \\$\\{\\{ \\}\\} in quotes"),
        ("a: [${{ matrix.abi }}/x]\n", "1:.*put \\$\\{\\{ \\}\\} in quotes"),
        ('a: "avg \\d+"\n', "1:.*use single quotes"),
        ("run: echo a: b\n", "1:.*needs quotes"),
        ("pull: *.npy\n", "1:.*needs quotes"),
        ("```yaml\na: 1\n```\n", "1:1.*Markdown fences"),
        ("a:\u00a01\nb: 2\n", "Line 1 has a no-break"),
        ("a: 1\n---\nb: 2\n", "2:1: a second YAML document"),
        ("a: !!python/object:os.system x\nb: !env X\n", "the tag"),
        ("a: 1\nb: \x1b\n", "2:4: the control character"),
        ("a: &x [*x]\n", "1:8: \\*x names no anchor"),
    ],
)
def test_broken_yaml_names_its_place_and_the_fix(text, said):
    with pytest.raises(ManifestError, match=said):
        parse_yaml(text, "m.yml")
