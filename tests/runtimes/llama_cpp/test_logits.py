import os
import struct
import subprocess
import sys

import mlbench
import numpy as np
import pytest

from tests.llama_cpp import llama_programs
from tests.support import PROJECT, shared_data

CONTEXT, VOCABULARY, CHUNKS = 8, 11, 2
RNG = np.random.default_rng(0)
TOKENS = RNG.integers(VOCABULARY, size=(CHUNKS, CONTEXT))
LOGITS = RNG.normal(size=(CHUNKS * 3, VOCABULARY))
NODE = """common_debug_cb_eval:    norm-0 = (f32)   RMS_NORM(embd{64, 1, 1, 1}, }) = {64, 1, 1, 1}
    [
        [
            [  0.3320,  -0.2609,   1.5980,    ...,  -0.7766,  -1.4358,   0.2608  ],
        ],
    ]
    sum = %s
"""


def log_softmax(logits):
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def saved(path, logits):
    data = struct.pack("<8s3i", b"_logits_", CONTEXT, VOCABULARY, CHUNKS)
    data += TOKENS.astype("<i4").tobytes()
    for row in log_softmax(logits):
        scale = np.ptp(row) / 65535
        codes = np.append(np.round((row - row.min()) / scale), 0).astype("<u2")
        data += struct.pack("<2f", scale, row.min()) + codes.tobytes()
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["base.kld", "base.bin"])
def test_saved_logits_are_log_probabilities_and_bring_their_own_labels(tmp_path, name):
    base, other = saved(tmp_path / name, LOGITS), saved(tmp_path / "other.kld", 3 * LOGITS)
    assert mlbench.compare(log_softmax(LOGITS).astype("f4"), base, atol=1e-4).status == "passed"
    picked = np.arange(6), TOKENS[:, 5:].ravel()
    ratio = np.exp((log_softmax(LOGITS) - log_softmax(3 * LOGITS))[picked].mean())
    for bound, status in ((ratio * 1.01, "passed"), (ratio * 0.99, "failed")):
        found = mlbench.compare(base, other, labels=str(base), max_perplexity_ratio=bound)
        assert found.status == status


def test_saved_logits_that_were_cut_short_are_refused(tmp_path):
    path = saved(tmp_path / "base.kld", LOGITS)
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(mlbench.InputError, match="cut short"):
        mlbench.compare(path, path)


def test_printed_layers_with_one_name_stay_apart_and_their_sums_are_compared(tmp_path):
    (tmp_path / "a.txt").write_text(NODE % "1.5" + NODE % "2.5")
    (tmp_path / "b.txt").write_text(NODE % "1.5" + NODE % "3.5")
    found = mlbench.compare(tmp_path / "a.txt", tmp_path / "b.txt")
    assert [each.name for each in found.tensors if each.status != "passed"] == ["norm-0 #2 (sum)"]


def test_a_real_printout_gives_every_node():
    path = shared_data("runtimes/native/llama.cpp/eval-callback.txt")
    assert len(mlbench.compare(path, path).tensors) == 2 * path.read_text().count("sum = ")


@pytest.mark.heavy
@pytest.mark.timeout(900)
def test_a_real_llama_cpp_is_judged_by_its_logits(tmp_path):
    def run(*command):
        env = {"PATH": f"{os.environ['PATH']}:{llama_programs()}", "OMP_NUM_THREADS": "1"}
        subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True)

    run(sys.executable, PROJECT / "tests/runtimes/llama_cpp/tiny_model.py", "f16.gguf")
    run("llama-quantize", "f16.gguf", "q4.gguf", "q4_0")
    (tmp_path / "text").write_text("the quick brown fox jumps over the lazy dog " * 4)
    for name in ("f16", "q4"):
        model = ("-m", f"{name}.gguf", "-t", "1")
        run("llama-perplexity", *model, "-f", "text", "-c", "32", "--save-all-logits", name)
        run("llama-debug", *model, "-p", "fox", "--save-logits", "--logits-output-dir", ".")
    for form in ("{}", "llamacpp-{}.bin"):
        sides = [tmp_path / form.format(name) for name in ("f16", "q4")]
        assert mlbench.compare(*sides, max_kl=0.1).status == "passed"
        assert mlbench.compare(*sides, max_kl=1e-9).status == "failed"
    base, other = tmp_path / "f16", tmp_path / "q4"
    assert mlbench.compare(base, other, labels=str(base), max_perplexity_ratio=2).status == "passed"
