import pytest
from mlbench.base import limits
from mlbench.base.output import Output
from mlbench.checks.check import CHECKS, CheckContext
from mlbench.devices.protocol import Entry
from mlbench.manifest.yaml import parse_yaml


@pytest.fixture
def check(tmp_path):
    def run(text, files=(), log=b""):
        entries = []
        for name, content in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            entries.append(Entry(name, "file", (tmp_path / name).write_text(content)))
        (tmp_path / ".log").write_bytes(log)
        output = Output(tmp_path / ".log")
        context = CheckContext(
            tmp_path, tmp_path, entries, output, output, Output(output.path, 0, 0)
        )
        ((kind, keys),) = parse_yaml(text, "check").data.items()
        return CHECKS[kind].model_validate(keys).run(context)

    return run


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("glob: 'p/*/t_*.txt', count: 2", "passed"),
        ("glob: '**/t_*.txt', count: 3", "passed"),
        ("glob: 'p/*.txt'", "failed"),
        ("glob: 'p/*/*', count: 1", "failed"),
        ("glob: 'p/*/*', min: 3", "failed"),
        ("glob: 'p/*/*', max: 1", "failed"),
        ("glob: none, count: 0", "passed"),
        ("glob: none, max: 2", "passed"),
        ("glob: none, min: 1, max: 2", "failed"),
        ("glob: 't_*', min_size: 1", "failed"),
        ("glob: 'odd[1]'", "passed"),
    ],
)
def test_files_counts_what_the_glob_matches(check, keys, status):
    files = {"p/a/t_1.txt": "x", "p/b/t_2.txt": "x", "t_3.txt": "", "odd[1]": ""}
    assert check(f"files: {{{keys}}}", files).status == status


def test_a_missing_file_lists_what_is_there_instead(check):
    assert check("files: {glob: a.npy}", {"b.npy": ""}).details == ["The work folder holds: b.npy"]


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("query: length(ops), equals: 2", "passed"),
        ("query: length(ops), equals: 2.0", "passed"),
        ("query: length(ops), equals: '2'", "failed"),
        ("query: ok, equals: 1", "failed"),
        ("query: ok, equals: true", "passed"),
        ("query: ops, equals: [1, 5]", "passed"),
        ("query: ops, min: 1, max: 5", "passed"),
        ("query: ops, max: 4", "failed"),
        ("query: empty, max: 4", "failed"),
        ("query: typo, max: 4", "failed"),
        ("query: nan, max: 4", "failed"),
        ("query: ok, max: 4", "failed"),
        ("query: typo", "failed"),
        ("query: 'ops[0] > `3`'", "failed"),
        ("query: zero", "passed"),
        ("query: length(typo), equals: 0", "failed"),
    ],
)
def test_json_judges_the_answer_to_its_query(check, keys, status):
    files = {"s.json": '{"ops": [1, 5], "ok": true, "empty": [], "nan": NaN, "zero": 0}'}
    assert check(f"json: {{file: s.json, {keys}}}", files).status == status


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, "*.json was not written"),
        ({"a.json": "1", "b.json": '{"cut'}, "b.json:1:2: not valid JSON"),
        ({"a.json": "[" * 100_000}, "a.json: the JSON is nested too deep"),
    ],
)
def test_json_that_is_missing_or_broken_fails(check, files, said):
    result = check("json: {file: '*.json'}", files)
    assert (result.status, result.message[: len(said)]) == ("failed", said)


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("contains: [all good, a.b]", "passed"),
        ("contains: [all good, aXb]", "failed"),
        ("absent: fallback to CPU", "failed"),
        ("absent: null", "passed"),
        ("matches: '^all good$'", "passed"),
        ("never_matches: 'fall.*CPU'", "failed"),
        ("contains: all good, stream: stderr", "failed"),
    ],
)
def test_log_sees_through_colour_crlf_and_bad_bytes(check, keys, status):
    log = b"\xff\0a.b\r\nall good\r\n\x1b[31mfallback\x1b[0m to CPU"
    assert check(f"log: {{{keys}}}", log=log).status == status


@pytest.mark.parametrize("filler", [b"x", b"\n"])
@pytest.mark.parametrize("blocks", [1, 2])
def test_log_finds_text_across_the_pieces_in_which_it_reads(check, filler, blocks):
    log = filler * (blocks * limits.LOG_LINE_BYTES - 3) + b"bad\nnews" + filler * 9
    result = check('log: {absent: "bad\\nnews"}', log=log)
    assert result.details[0].startswith(f"line {log.count(b'%c' % 10, 0, log.index(b'bad')) + 1}:")
