import pytest
from mlbench.base.masking import Masker
from mlbench.base.secrets import masked, protect
from mlbench.base.text import printable
from mlbench.results.run import CaseResult
from mlbench.results.secrets import masked_record

SECRET = "hf_Kq83mZx71LpVw09a"


@pytest.mark.parametrize("name", ["HF_TOKEN", "apiKey", "PGPASSWORD", "secret", "SSH_KEY_2", "KEY"])
def test_a_name_can_say_that_its_value_is_secret(monkeypatch, name):
    monkeypatch.setenv(name, SECRET)
    assert masked(f"a {SECRET}.") == "a ***."


@pytest.mark.parametrize("name", ["TOKENIZER", "MAX_TOKENS", "KEY_FILE", "MONKEY", "KEYBOARD"])
def test_other_names_do_not(monkeypatch, name):
    monkeypatch.setenv(name, SECRET)
    assert masked(SECRET) == SECRET


def test_the_path_of_a_key_is_no_secret_unless_it_is_declared(monkeypatch, tmp_path):
    (key := tmp_path / "id").touch()
    monkeypatch.setenv("BOARD_SSH_KEY", str(key))
    protect({"DEPLOY_KEY": str(key)})
    assert masked(str(key)) == str(key)
    protect({"BOARD_SSH_KEY": str(key)}, ["BOARD_SSH_KEY"])
    assert masked(str(key)) == "***"


def test_a_short_secret_gets_a_warning_and_no_mask():
    warnings = protect(
        {"PIN": "1234", "DB_PASSWORD": "abc", "EOS_TOKEN_ID": "2", "KEY": ""}, ["PIN"]
    )
    assert [warning.split()[0] for warning in warnings] == ["PIN", "DB_PASSWORD"]
    assert masked("1234 abc") == "1234 abc"


@pytest.mark.parametrize(
    ("cut", "shown"),
    [
        (f'got "{SECRET[:9]}…"', 'got "***…"'),
        (f"...{SECRET[4:]} ok", "...*** ok"),
        (f"{'x' * 199}{SECRET[:-1]}", f"{'x' * 199}***"),
    ],
)
def test_what_a_cut_leaves_of_a_secret_is_masked(cut, shown):
    case = CaseResult(id="a", stage="a", status="failed", message=cut)
    assert masked_record(case, Masker([SECRET])).message == shown


def test_a_careless_secret_breaks_no_result():
    case = CaseResult(
        id="a", stage="a", status="failed", sent_bytes=123456, message="123456 failed"
    )
    assert masked_record(case, Masker(["failed", "123456"])) == case.model_copy(
        update={"message": "*** ***"}
    )


@pytest.mark.parametrize(
    "coloured",
    [
        f"\x1b[01;31m\x1b[K{SECRET[:3]}\x1b[m\x1b[K{SECRET[3:]}",
        "".join(f"\x1b[38;5;{at}m{letter}\x1b[0m" for at, letter in enumerate(SECRET)),
    ],
    ids=["grep", "each letter"],
)
def test_colour_inside_a_secret_does_not_hide_it(coloured):
    case = CaseResult(id="a", stage="a", status="failed", log_tail=f"a {coloured}.")
    assert printable(masked_record(case, Masker([SECRET])).log_tail) == "a ***."
