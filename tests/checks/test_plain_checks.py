import pytest
from mlbench.base import limits
from mlbench.base.output import Output
from mlbench.checks.check import CHECKS, CheckContext
from mlbench.devices.protocol import Entry
from mlbench.manifest.yaml import parse_yaml
from pydantic import ValidationError

from tests.checks.finished_run import run_check
from tests.support import write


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


@pytest.mark.parametrize(
    ("keys", "status", "warned"),
    [
        ("glob: 'empty/**'", "failed", False),
        ("glob: 'e*', count: 1", "failed", False),
        ("glob: empty", "passed", True),
        ("glob: 'e*', max: 1", "passed", False),
        ("glob: empty, min_size: 1", "failed", False),
        ("glob: full, min_size: 3", "passed", False),
        ("glob: full, min_size: 4", "failed", False),
    ],
)
def test_an_empty_folder_does_not_pass_for_files(tmp_path, keys, status, warned):
    (tmp_path / "empty").mkdir()
    write(tmp_path / "full/a", "x")
    write(tmp_path / "full/b/c", "xx")
    result = run_check("files", parse_yaml(f"{{{keys}}}", "check").data, tmp_path)
    assert (result.status, bool(result.warnings)) == (status, warned)


LAYERS = """{"loss": NaN, "nan": [0.1, NaN, 0.2], "null": [0.1, null], "quoted": ["9", "10"],
  "of_nan": [{"e": 0.1}, {"e": NaN}], "of_null": [{"e": 0.1}, {"e": null}], "none": [],
  "by_name": {"a": {"e": 0.1}, "b": {"e": null}}, "deep": [{"s": {"e": 0.1}}, {"s": null}],
  "words": [{"e": "0.1"}, {"e": "n/a"}], "sparse": [{"e": 0.1}, {}], "ok": [true, false],
  "good": [{"e": 0.1, "why": null}, {"e": 0.2, "why": null}]}"""


@pytest.mark.parametrize(
    ("query", "demand", "said"),
    [
        ("loss", "", "loss is NaN"),
        ("nan", "", "no NaN in it"),
        ("@", "", "no NaN in it"),
        ("ok", "", "no false or null"),
        ("null", "", "no false or null"),
        ("!(loss > `1`)", "", "NaN"),
        *((f"{f}(nan)", "max: 1", "NaN") for f in ("max", "min", "sum", "avg")),
        ("sort(nan)[-1]", "max: 1", "NaN"),
        ("max_by(of_nan, &e).e", "max: 1", "NaN"),
        ("length(nan[?@ > `1`])", "equals: 0", "NaN"),
        ("length(of_nan[?e > `1`])", "equals: 0", "NaN"),
        ("length(of_null[?e > `1`])", "equals: 0", "compares a null"),
        ("length(good[?typo > `1`])", "equals: 0", "no item has the key"),
        ("length(good[?!(typo <= `1`) && e])", "equals: 2", "no item has the key"),
        ("max(null[])", "max: 1", "null among the numbers"),
        ("of_null[*].e", "max: 1", "null among the numbers"),
        ("max(by_name.*.e)", "max: 1", "null among the numbers"),
        ("max(deep[*].s.e)", "max: 1", "null among the numbers"),
        ("max(words[*].to_number(e))", "max: 1", "null among the numbers"),
        ("to_number(max(quoted))", "max: 9", "in quotes"),
        ('max_by(quoted, &@) == `"9"`', "", "in quotes"),
        ("length(of_null[?typo || e > `1`])", "equals: 0", "compares a null"),
        ("length(null[?typo || @ > `1`])", "equals: 0", "compares a null"),
        ("sum(none)", "max: 1", "is empty"),
        ("length(none[?e > `1`])", "max: 0", "is empty"),
    ],
)
def test_a_query_hides_no_bad_value(check, query, demand, said):
    result = check(f"json: {{file: s.json, query: '{query}', {demand}}}", {"s.json": LAYERS})
    assert (result.status, said in result.message) == ("failed", True), result.message


@pytest.mark.parametrize(
    ("query", "demand", "warning"),
    [
        ("max(good[*].e)", "max: 0.2", ""),
        ("length(nan)", "equals: 3", ""),
        ("nan[0]", "max: 1", ""),
        ("length(good[*].why)", "equals: 0", ""),
        ("length(good[?typo])", "equals: 0", ""),
        ("length(of_null[?e && e > `1`])", "equals: 0", ""),
        ("max(sparse[?e].e)", "max: 1", ""),
        ("max(sparse[*].e)", "max: 1", "passed over 1 item without the number"),
        ("length(sparse[?e > `1`])", "equals: 0", "passed over 1 item without the key"),
        ("length(none[?e > `1`])", "equals: 0", "looked at an empty list"),
    ],
)
def test_a_query_may_leave_values_out_on_purpose(check, query, demand, warning):
    result = check(f"json: {{file: s.json, query: '{query}', {demand}}}", {"s.json": LAYERS})
    assert result.status == "passed", result.message
    assert [warning in each for each in result.warnings] == ([True] if warning else [])


@pytest.mark.parametrize("around", [(b"", b""), (b"start\n", b""), (b"", b"\nend\n")])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n", "\r"])
def test_log_sees_a_line_however_it_was_encoded_and_ended(check, around, encoding, end):
    log = f"conv: OK{end}pool: FAILED{end}".encode(encoding).join(around)
    assert check("log: {matches: '^conv: OK$'}", log=log).status == "passed"
    assert check("log: {never_matches: ': FAILED$'}", log=log).status == "failed"
    assert check("log: {absent: FAILED}", log=log).status == "failed"


def test_log_finds_any_character_in_utf_16(check):
    log = "test 1: 失败\r\n".encode("utf-16")
    assert check("log: {absent: 失败}", log=log).status == "failed"
    assert check("log: {contains: 失败}", log=log).status == "passed"


@pytest.mark.parametrize("text", ["é!", "\x1b[1mé\x1b[0m!"])
@pytest.mark.parametrize("shift", [1, 3, 7])
def test_the_cut_in_a_huge_line_splits_no_character_or_colour(check, text, shift):
    log = b"." * (2 * limits.LOG_LINE_BYTES - shift) + text.encode() + b"....."
    assert check("log: {absent: .é!}", log=log).status == "failed"


def test_the_cut_in_a_huge_line_is_not_taken_for_its_start_or_end(check):
    log = b"-" + b"x" * 3 * limits.LOG_LINE_BYTES + b"-"
    assert check("log: {matches: '^x|x$'}", log=log).status == "failed"
    assert check("log: {never_matches: '^.*x-$'}", log=log).status == "failed"


def test_absent_says_so_when_nothing_was_printed(check):
    assert "printed nothing" in check("log: {absent: FAILED}").warnings[0]
    assert check("log: {absent: FAILED, stream: stderr}", log=b"fine").warnings == []


@pytest.mark.parametrize(
    ("answer", "demand", "status"),
    [
        ('{"a": 1, "b": [2]}', "equals: {a: 1, b: [2]}", "passed"),
        ('{"a": 1, "b": 2}', "equals: {a: 1, b: 3}", "failed"),
        ('{"a": 1}', "equals: {a: 1, b: 2}", "failed"),
        ('{"a": 1}', "equals: {a: true}", "failed"),
        ("[1, 2]", "equals: [1, 3]", "failed"),
        ("[1, 2]", "equals: [1]", "failed"),
        ("[1]", "equals: [true]", "failed"),
        ('["a"]', "equals: a", "failed"),
        ('"a"', "equals: [a]", "failed"),
        ("[1, true]", "max: 5", "failed"),
        ("[true, true]", "", "passed"),
        *((empty, "", "failed") for empty in ('""', "[]", "{}", "[false]", "[null]")),
    ],
)
def test_json_judges_every_part_of_an_answer(check, answer, demand, status):
    files = {"s.json": f'{{"x": {answer}}}'}
    assert check(f"json: {{file: s.json, query: x, {demand}}}", files).status == status


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("files: {glob: a, count: 1, min: 2}", "either `count`"),
        ("files: {glob: a, min: 0}", "cannot fail"),
        ("files: {glob: a, min: 2, max: 1}", "Swap them"),
        ("json: {file: a, equals: 1, max: 0}", "either `equals`"),
        ("json: {file: a, min: 2, max: 1}", "Swap them"),
        ("log: {stream: stderr}", "give `contains`"),
    ],
)
def test_a_check_that_would_ignore_a_key_or_could_not_fail_is_refused(check, text, said):
    with pytest.raises(ValidationError, match=said):
        check(text)


def test_what_is_neither_file_nor_folder_does_not_count(tmp_path):
    nothing = Output(tmp_path, 0, 0)
    context = CheckContext(tmp_path, tmp_path, [Entry("a", "other", 9)], nothing, nothing, nothing)
    assert CHECKS["files"](glob="a").run(context).status == "failed"


def test_log_finds_what_stands_at_its_very_start(check):
    assert check("log: {absent: FAILED}", log=b"FAILED").status == "failed"


def test_log_finds_no_match_where_there_is_none(check):
    assert check("log: {matches: 'PASS.'}", log=b"FAILED").status == "failed"
    assert check("log: {never_matches: 'FAIL.'}", log=b"PASSED").status == "passed"


@pytest.mark.parametrize(
    ("text", "keys", "status", "said"),
    [
        ('{"e": 9, "e": 0}', "query: e, max: 1", "failed", '"e" several values'),
        ('{"e": NaN, "e": 0}', "query: max(values(@)), max: 1", "failed", "several values"),
        ('{"a": {"e": 9, "e": 0}}', "query: a.*, max: 1", "failed", "several values"),
        ('{"e": 0, "e": 0, "f": 1, "f": 2}', "query: e, max: 1", "passed", "e is 0"),
        ('{"f": 1, "f": 2}', "query: length(keys(@)), max: 1", "passed", "is 1"),
        ('{"ok": "false"}', "query: ok", "failed", "expected true"),
        ('{"ok": ["True", "False"]}', "query: ok", "failed", "no false"),
        ('{"ok": 0}', "query: ok", "passed", "Give `equals` or `min`"),
        ('[{"a": 1}]', "query: 'length([?b == `1`])', equals: 0", "passed", "with the key b"),
        ("[]", "query: 'length([?b == `1`])', equals: 0", "passed", "an empty list"),
    ],
)
def test_json_does_not_pass_in_silence_on_what_may_mean_no(check, text, keys, status, said):
    result = check(f"json: {{file: s.json, {keys}}}", {"s.json": text})
    assert result.status == status
    assert said in " ".join([result.message, *result.warnings])


@pytest.mark.parametrize(
    ("query", "warns"),
    [("stats != 'fail'", True), ("status != 'fail'", False), ("runs[?error != 'x']", False)],
)
def test_a_misspelt_key_does_not_differ_from_everything_unremarked(tmp_path, query, warns):
    (tmp_path / "a.json").write_text('{"status": "ok", "runs": [{"n": 1}]}')
    result = run_check("json", {"file": "a.json", "query": query}, tmp_path)
    assert (result.status, bool(result.warnings)) == ("passed", warns)


@pytest.mark.parametrize(("log", "warnings"), [("", 1), ("done", 0)])
def test_the_fallback_check_says_when_there_was_no_log(log, warnings):
    assert len(run_check("fallback", {"runtime": "litert"}, log=log).warnings) == warnings
