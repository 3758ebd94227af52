import pytest
from mlbench.lab.known_errors import recognise

GLIBC = "./run: error while loading shared libraries: libnet.so.1: cannot open shared object file"


@pytest.mark.parametrize(
    ("exit_code", "line", "code", "subject"),
    [
        (127, f"{GLIBC}: No such file or directory", "missing-library", "libnet.so.1"),
        (
            134,
            'CANNOT LINK EXECUTABLE "./r": library "liba.so" not found',
            "missing-library",
            "liba.so",
        ),
        (127, "Error loading shared library liba.so: No such file", "missing-library", "liba.so"),
        (127, "./r: symbol lookup error: ./r: undefined symbol: conv", "missing-symbol", "conv"),
        (127, "Error relocating ./r: conv: symbol not found", "missing-symbol", "conv"),
        (1, "./r: libc.so.6: version `GLIBC_2.38' not found", "missing-symbol", "GLIBC_2.38"),
        (126, "sh: 1: ./r: Exec format error", "wrong-abi", ""),
        (1, '"./liba.so" is 32-bit instead of 64-bit', "wrong-abi", ""),
        (127, "/system/bin/sh: ./r: inaccessible or not found", "command-not-found", "./r"),
        (127, "bash: line 1: r: command not found", "command-not-found", "r"),
        (126, "sh: ./r: can't execute: Permission denied", "not-executable", "./r"),
        (126, "sh: ./r: Text file busy", "text-file-busy", "./r"),
        (126, "/run-1/script[1]: ./r: No such file or directory", "command-not-found", "./r"),
        (1, "/run-1/script[3]: ./r: No such file or directory", "command-not-found", "./r"),
        (134, "  what():  std::bad_alloc", "out-of-memory", ""),
    ],
)
def test_a_usual_message_gives_its_cause_and_a_remedy(exit_code, line, code, subject):
    cause, found = recognise(exit_code, f"loading\n{line}\n")
    assert (cause.code, found, cause.blame) == (code, subject, "model")
    assert subject in cause.message
    assert cause.remedy


@pytest.mark.parametrize(
    ("exit_code", "log"),
    [
        (1, "cat: input.bin: No such file or directory"),
        (1, "app[412]: input.bin: No such file or directory"),
        (1, "KeyError: tensor: not found"),
        (1, "open: /dev/npu: Permission denied"),
        (139, 'dlopen failed: library "libOpenCL.so" not found'),
        (1, 'dlopen failed: library "libOpenCL.so" not found\n' + "step\n" * 10 + "bad accuracy"),
    ],
)
def test_a_message_that_did_not_end_the_command_is_not_its_cause(exit_code, log):
    assert recognise(exit_code, log) is None


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (
            '"liba.so" program alignment (4096) cannot be smaller than system page size (16384)',
            "max-page-size=16384",
        ),
        (
            'library "liba.so" needed or dlopened by "./r" is not accessible for the namespace "x"',
            "Push the library",
        ),
        ('"liba.so" has bad ELF magic: 76657273', "Git LFS"),
        ('"liba.so" is too small to be an ELF executable: only found 9 bytes', "Git LFS"),
        ('empty/missing DT_HASH/DT_GNU_HASH in "liba.so" (new hash type?)', "hash-style"),
        ('cannot find "liba.so" from verneed[0] in DT_NEEDED list for "./r"', "`push`"),
        ('"liba.so" has text relocations', "NDK"),
    ],
)
def test_each_refusal_of_androids_linker_names_its_library(words, remedy):
    cause, _ = recognise(1, f'CANNOT LINK EXECUTABLE "./r": {words}')
    assert "liba.so" in cause.message
    assert remedy in cause.remedy


def test_underaligned_thread_storage_asks_for_a_current_ndk():
    cause, program = recognise(134, 'error: "./r": executable\'s TLS segment is underaligned: 8')
    assert (program, "NDK" in cause.remedy) == ("./r", True)


def test_a_library_that_macos_lacks_is_mended_by_its_own_variable():
    cause, _ = recognise(134, "dyld[7]: Library not loaded: @rpath/liba.dylib")
    assert "DYLD_LIBRARY_PATH" in cause.remedy
