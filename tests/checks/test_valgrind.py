import pytest

from tests.checks.finished_run import run_check
from tests.support import write

CLEAN = "==7== ERROR SUMMARY: 0 errors from 0 contexts\n"
FAULT = "==8== Invalid read of size 4\n==8==    at 0x10: conv (a.c:3)\n"


@pytest.mark.parametrize(
    ("logs", "status", "said"),
    [
        ([CLEAN], "passed", "no memory error"),
        ([CLEAN.replace("==7", "==00:00:00:01.250 7")], "passed", "no memory error"),
        (["==7==    definitely lost: 1,024 bytes in 1 blocks\n" + CLEAN], "passed", "1,024 bytes"),
        ([FAULT + CLEAN], "failed", "did not finish: Invalid read of size 4 in conv"),
        ([CLEAN.replace(": 0", ": 1,200") + CLEAN], "failed", "1,200 memory errors"),
        ([CLEAN, CLEAN.replace(": 0", ": 1"), CLEAN], "failed", "see v.1.log"),
        ([CLEAN, ""], "failed", "v.1.log has no ERROR SUMMARY"),
        ([], "failed", "wrote no"),
    ],
)
def test_every_process_under_valgrind_must_end_clean(tmp_path, logs, status, said):
    for number, text in enumerate(logs):
        write(tmp_path / f"v.{number}.log", text)
    result = run_check("valgrind", {"file": "v.*.log"}, tmp_path)
    assert (result.status, said in result.message + str(result.warnings)) == (status, True)
