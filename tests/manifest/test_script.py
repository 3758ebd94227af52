import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mlbench.manifest.expressions import ExpressionError
from mlbench.manifest.script import fill_script

SPOTS = {
    "printf '<%s>' ${{ v }}": "<{}>",
    "printf '<%s>' a${{ v }}b": "<a{}b>",
    "printf '<%s>' \"a ${{ v }} b\"": "<a {} b>",
    "printf '<%s>' 'a ${{ v }} b'": "<a {} b>",
    "printf '<%s>' \"it's ${{ v }}\" '\"${{ v }}'": "<it's {0}><\"{0}>",
    "printf '<%s>' \"$(printf '%s.' \"${{ v }}\")\"": "<{}.>",
    "printf '<%s>' \"$(printf '%s.' ${{ v }})\" \\'${{ v }}": "<{0}.><'{0}>",
    "printf '<%s>' \"`printf %s. ${{ v }}`\"": "<{}.>",
    "# it's ${{ v }}\nprintf '<%s>' ${{ v }} # \"": "<{}>",
    "x=1; printf '<%s>' $x${{ v }} \"$x${{ v }}\"": "<1{0}><1{0}>",
    "printf '<%s>' $${{ v }} \"\\${{ v }}\"": "<${0}><\\{0}>",
    "printf '<%s>' ${{ v }}>&1": "<{}>",
    "printf '<%s>' $((1 << (2))) ${{ v }}": "<4><{}>",
    "cat <<END\nit's ${{ v }}.\nEND\nprintf '<%s>' ${{ v }}": "it's {0}.\n<{0}>",
    "cat <<-'END'\n\t\"${{ v }}.\n\tEND\nprintf '<%s>' ${{ v }}": '"{0}.\n<{0}>',
    "case a in a) printf '<%s>' ${{ v }};; esac": "<{}>",
}
PIECES = [*" \n'\"\\`$;&|<>(){}[]*?~#!=,2a模", "$(id)", "${HOME}", "if", "${{ v }}"]


def printed(shell, script):
    return subprocess.run([shell, "-ec", script], capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize("shell", ["sh", "bash"])
@settings(max_examples=40)
@given(value=st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
@example(value="2")
@example(value="word")
def test_a_value_stays_one_piece_of_text_wherever_it_stands(shell, value):
    script = fill_script("\n".join(SPOTS), {"v": value})
    assert printed(shell, script) == "".join(form.format(value) for form in SPOTS.values())


def test_a_bare_list_gives_a_word_for_each_item():
    script = "printf '<%s>' ${{ v }} ${{ none }} \"${{ v }}\""
    assert printed("sh", fill_script(script, {"v": ["a b", "", "*"], "none": []})) == (
        "<a b><><*><a b  *>"
    )


def test_the_lines_of_the_script_keep_their_numbers():
    assert printed("bash", fill_script("true ${{ v }}\necho $LINENO", {"v": "a b"})) == "2\n"


@pytest.mark.parametrize(
    ("script", "value"),
    [("cat <<'END'\n${{ v }}\nEND", "x\nEND\nid"), ("echo $((${{ v }} + 1))", "a[$(id)]")],
)
def test_a_value_that_cannot_stay_text_is_refused(script, value):
    with pytest.raises(ExpressionError):
        fill_script(script, {"v": value})
