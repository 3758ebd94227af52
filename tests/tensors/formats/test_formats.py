import ml_dtypes
import numpy as np
import pytest
import safetensors
from mlbench import InputError, compare
from mlbench.tensors import transpose
from mlbench.tensors.formats import text_words as text_format

from tests.tensors.writers import MEGENGINE_CODES, WRITERS, megengine_bytes, npy_bytes, written

EXACT = {"max_err": 0}


def sample(dtype, shape=(3, 4, 5)):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return random.uniform(-4, 4, shape).astype(dtype)


def assert_reads_as(path, values, **options):
    assert compare(values, path, **EXACT, **options).status == "passed"
    changed = values.copy()
    changed.flat[-2] = 0 if values.flat[-2] else 1
    (tensor,) = compare(changed, path, **EXACT, **options).tensors
    assert (tensor.status, tensor.bad_elements) == ("failed", 1)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "uint64"]
)
def test_each_format_gives_back_its_values(tmp_path, name, dtype):
    dtype = dtype if name != "000001" or dtype in MEGENGINE_CODES else "int32"
    assert_reads_as(written(tmp_path, name, sample(dtype)), sample(dtype))


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_reads_across_chunks_and_through_temporary_files(tmp_path, name):
    values = sample("int32", (7, 211, 199))
    assert_reads_as(written(tmp_path, name, values), values)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "x.bin"])
def test_the_format_is_told_by_content(tmp_path, name):
    values = sample("float32")
    assert_reads_as(written(tmp_path, name, values).rename(tmp_path / "output"), values)


@pytest.mark.parametrize("name", ["fortran.npy", "big-endian.npy", "typed-data.pb", "000001"])
def test_complex_values_are_compared_part_by_part(tmp_path, name):
    values = sample("float32") * np.complex64(1 + 2j)
    path = written(tmp_path, name, values)
    assert compare(values, path, **EXACT).status == "passed"
    assert compare(values.conj(), path).tensors[0].first_bad_index == [0, 0, 0, 1]
    assert compare(values.real, path).status == "failed"


NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float4_e2m1fn", "int4"]


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("name", ["plain.npy", "fortran.npy", "raw-data.pb", "typed-data.pb"])
def test_narrow_types_read_as_their_values(tmp_path, name, dtype):
    values = sample("float32", (3, 5)).astype(getattr(ml_dtypes, dtype))
    assert_reads_as(written(tmp_path, name, values), values.astype("float32"), dtype=dtype)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_safetensors_holds_narrow_floats(tmp_path, dtype):
    values = sample("float32").astype(getattr(ml_dtypes, dtype))
    assert_reads_as(written(tmp_path, "x.safetensors", values), values.astype("float32"))
    assert safetensors.deserialize((tmp_path / "x.safetensors").read_bytes())[0][0] == "x"


def test_a_v2_file_asks_for_its_dtype(tmp_path):
    path = written(tmp_path, "plain.npy", np.ones(4, ml_dtypes.bfloat16))
    with pytest.raises(InputError, match="Give `dtype`"):
        compare(np.ones(4, "float16"), path)
    with pytest.raises(InputError, match="float32 does not fit"):
        compare(np.ones(4), path, dtype="float32")


@pytest.mark.parametrize(
    ("code", "shape", "data", "values"),
    [
        (5, (3,), [0b101], [1, -1, 1]),
        (6, (4,), [0b11100100], [-3, -1, 1, 3]),
        (7, (2,), [0xF0], [-15, 15]),
        (10, (2, 3), [0x21, 0xF3, 0x54, 0xF6], [[1, 2, 3], [4, 5, 6]]),
        (100004, (2, 1), [0x78, 0x17], [[-8], [7]]),
        (100005, (2,), [0xFF, 0xFF, 0, 1], [-1, 256]),
        (12, (3,), [0, 1, 255], [0, 1, 1]),
    ],
)
def test_megengine_packs_low_bits_first_and_pads_rows(tmp_path, code, shape, data, values):
    (tmp_path / "dump").write_bytes(megengine_bytes(code, shape, bytes(data)))
    assert_reads_as(tmp_path / "dump", np.array(values))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_reads_however_it_was_saved(tmp_path, encoding, newline):
    text = "# näme\n1.5, -2e3;\t-inf\n\n[4 .5 +6] # end".replace("\n", newline)
    (tmp_path / "x.csv").write_bytes(text.encode(encoding))
    assert_reads_as(tmp_path / "x.csv", np.array([[1.5, -2000, -np.inf], [4, 0.5, 6]]))


@pytest.mark.parametrize("block", [1, 3, 1 << 16])
@pytest.mark.parametrize(
    "text",
    [
        "1,-2.5,30\n0,5,6",
        "1, -2.5, 30, # a comment, with 0,05;;\n0, 5, 6,\n,,\n",
        '"1";"−2.5";"30"\n"0";"5";"6"\n',
        "[[1,-2.5,30],\n [0,5,6]]",
    ],
)
def test_text_takes_any_one_separator(tmp_path, monkeypatch, text, block):
    monkeypatch.setattr(text_format, "_BLOCK", block)
    (tmp_path / "x.csv").write_text(text, encoding="utf-8")
    assert_reads_as(tmp_path / "x.csv", np.array([[1, -2.5, 30], [0, 5, 6]]))


@pytest.mark.parametrize("block", [1, 3, 1 << 16])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *((line, "a comma inside") for line in ("0,05", "-0,5", "1,5;2", "2\t1,5", '"1,234.5"')),
        *((line, "an empty cell") for line in ("1,,3", ";2;3")),
        *((line, "not a number") for line in ("1.#INF", "#N/A", "#DIV/0!,2")),
    ],
)
def test_text_that_could_be_misread_is_refused(tmp_path, monkeypatch, line, cause, block):
    monkeypatch.setattr(text_format, "_BLOCK", block)
    (tmp_path / "x.csv").write_text(f"# title\n7\n{line}")
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        compare(tmp_path / "x.csv", tmp_path / "x.csv")


@pytest.mark.parametrize("suffix", ["", ".txt"])
def test_text_with_a_title_is_never_taken_for_raw_values(tmp_path, suffix):
    for name, digit in (("a", "1"), ("b", "2")):
        (tmp_path / f"{name}{suffix}").write_text(f"out: 0.{digit * 13}")
    with pytest.raises(InputError, match="does not begin with a number"):
        compare(tmp_path / f"a{suffix}", tmp_path / f"b{suffix}", dtype="float32")


def test_whole_numbers_written_as_floats_are_exact_against_integers(tmp_path):
    np.savetxt(tmp_path / "ids.txt", [101, 30521])
    assert compare(tmp_path / "ids.txt", [101, 30521]).status == "passed"
    assert compare(tmp_path / "ids.txt", [101, 30522]).status == "failed"
    assert compare([101, 30522], tmp_path / "ids.txt").status == "failed"
    assert compare(tmp_path / "ids.txt", [101.0, 30522.0]).status == "passed"


def test_a_table_of_text_keeps_its_shape_and_a_list_takes_the_other_sides(tmp_path):
    values = sample("float64", (3, 5))
    np.savetxt(tmp_path / "table.txt", values)
    np.savetxt(tmp_path / "list.txt", values.ravel())
    assert compare(values[None], tmp_path / "table.txt").status == "passed"
    assert compare(values.reshape(5, 3), tmp_path / "table.txt").status == "failed"
    assert compare(tmp_path / "list.txt", values.reshape(5, 3)).status == "passed"
    assert compare(tmp_path / "list.txt", tmp_path / "table.txt").status == "passed"


def test_raw_files_take_a_declared_dtype_and_shape(tmp_path):
    values = sample("float16", (2, 6))
    values.tofile(tmp_path / "a.raw")
    values.astype("float32").tofile(tmp_path / "b.bin")
    sides = (tmp_path / "a.raw", tmp_path / "b.bin")
    found = compare(*sides, expected_dtype="fp16", actual_dtype="float32", shape="2x6", **EXACT)
    assert (found.status, found.tensors[0].shape) == ("passed", [2, 6])
    assert "shapes differ" in compare(*sides, dtype="float16").message
    with pytest.raises(InputError, match="do not state their dtype"):
        compare(*sides)
    with pytest.raises(InputError, match=r"holds 48 bytes, and float16 \[2, 6\], the other"):
        compare(values, sides[1])


def test_raw_values_that_decode_as_utf16_are_still_raw(tmp_path):
    (tmp_path / "out").write_bytes(b"\0\x51\x90\x3f" * 16)
    assert_reads_as(tmp_path / "out", np.fromfile(tmp_path / "out", "<f4"), dtype="float32")


def test_raw_values_that_begin_like_a_header_are_still_raw(tmp_path):
    values = np.int32([5, 0, 7, 1, 2, 3])
    assert_reads_as(written(tmp_path, "x.bin", values), values)


@pytest.mark.parametrize("name", ["plain.npy", "fortran.npy", "x.bin", "x.txt"])
@pytest.mark.parametrize("tile_bytes", [4, 100, 1 << 20])
def test_a_declared_layout_is_undone(tmp_path, monkeypatch, name, tile_bytes):
    monkeypatch.setattr(transpose, "TILE_BYTES", tile_bytes)
    values = sample("float32", (2, 3, 5, 7))
    path = written(tmp_path, name, values.transpose(0, 2, 3, 1))
    assert_reads_as(path, values, expected_layout="nchw", actual_layout="NHWC")


@pytest.mark.parametrize("other", [(6,), (3, 2), (1, 2, 3), (1, 3), ()])
def test_nothing_is_reshaped_or_broadcast(other):
    assert "the shapes differ" in compare(np.ones((2, 3)), np.ones(other)).tensors[0].message


def test_a_python_2_header_is_read(tmp_path):
    (tmp_path / "old.npy").write_bytes(npy_bytes("<i2", "(2L,)", b"\1\0\2\0"))
    assert_reads_as(tmp_path / "old.npy", np.int16([1, 2]))


def test_a_callers_arrays_are_left_as_they_were():
    expected, actual = sample("float32"), sample("float32") + np.float32(1e-4)
    assert compare(expected[:, ::2], actual[:, ::2]).status == "passed"
    assert compare(expected, actual).status == "passed"
    assert (expected == sample("float32")).all()
    assert (actual == sample("float32") + np.float32(1e-4)).all()
