"""The commands of the train recipe's steps. Their values come from the steps' matrices."""

from mlbench.lab.prerequisites import give_up, requiring

UNPACK = [
    "${{ python }}",
    "-m",
    "mlbench.runtimes.mindspore_lite.unpack",
    "archive",
    "${{ matrix.target.parts }}",
]

_NEEDS_PYTHON = requiring("${{ vars.python }}", "Install it, or name another as export.python.")
# Export scripts write beside themselves, or into one of these two folders.
_EXPORT = """\
mkdir -p mindir input_output
${{ vars.python }} ${{ matrix.script }}_train_export.py ${{ vars.epochs }}
for file in mindir/*.mindir; do [ ! -f "$file" ] || mv "$file" .; done
for file in *_input*.bin *_output*.bin; do [ ! -f "$file" ] || mv "$file" input_output; done
"""
EXPORT = _NEEDS_PYTHON + _EXPORT

# The unpack step writes weight_quant.flags, to suit the release.
CONVERT = """\
export LD_LIBRARY_PATH="converter${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
quantize=
[ -z "${{ matrix.file.quantize }}" ] || quantize=$(cat converter/weight_quant.flags)
converter/converter_lite --fmk=MINDIR --modelFile=${{ matrix.file.source }}.mindir \\
  --outputFile=${{ matrix.file.name }} --trainModel=true ${{ matrix.file.flags }} $quantize
for backbone in ${{ matrix.file.backbones }}; do
  converter/converter_lite --fmk=MINDIR --modelFile="$backbone.mindir" --outputFile="$backbone" \\
    $quantize
done
"""

_NO_LIBCXX = give_up(
    "the shared library $library, built for this target",
    "Push the NDK's copy there with adb, or name one on the host in the libcxx key.",
)
_NEEDS_WRAPPER = requiring("${{ matrix.target.wrapper }}", "Install it there.")

# The C++ library is copied, not looked for where it lies: a stale libmindspore-lite.so beside it
# would hide one that the release lacks. The linker then tells whether it needs one, and takes ours.
_PREPARE = f"""\
export LD_LIBRARY_PATH=".:runtime${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
for library in ${{{{ matrix.target.on_device }}}}; do
  if [ -f libc++_shared.so ] || [ -f runtime/libc++_shared.so ]; then break; fi
  [ ! -r "$library" ] || cp "$library" .
  case $(runtime/benchmark_train --help 2>&1) in
  *libc++_shared.so*) {_NO_LIBCXX} ;;
  esac
done
"""
_BENCHMARK = """\
${{ matrix.target.wrapper }} runtime/benchmark_train --modelFile=${{ matrix.file.name }}.ms \\
  --inDataFile=input_output/${{ matrix.model.data }}_input \\
  --expectedDataFile=input_output/${{ matrix.model.data }}_output \\
  --epochs=${{ vars.epochs }} --numThreads=${{ vars.threads }} \\
  --accuracyThreshold=${{ matrix.model.limit }} \\
  --inferenceFile=${{ matrix.file.name }}_infer --exportFile=${{ matrix.file.name }}_tod \\
  ${{ matrix.model.flags }}
"""
TRAIN = _PREPARE + _NEEDS_WRAPPER + _BENCHMARK
