"""The commands of the train recipe's steps. Their values come from the steps' matrices."""

from mlbench.runtimes.script import script

UNPACK = [
    "${{ python }}",
    "-m",
    "mlbench.runtimes.mindspore_lite.unpack",
    "archive",
    "${{ matrix.target.parts }}",
]
EXPORT = script(
    "mindspore_lite/export.sh",
    "${{ vars.python }} ${{ matrix.script }}_train_export.py ${{ vars.epochs }}",
)
CONVERT = script(
    "mindspore_lite/convert.sh",
    "${{ matrix.file.backbones }}",
    source="${{ matrix.file.source }}",
    output="${{ matrix.file.name }}",
    quantize="${{ matrix.file.quantize }}",
    unfused="${{ matrix.file.unfused }}",
)
TRAIN = script(
    "mindspore_lite/train.sh",
    "${{ matrix.target.wrapper }} runtime/benchmark_train --modelFile=${{ matrix.file.name }}.ms",
    "--inDataFile=input_output/${{ matrix.model.data }}_input",
    "--expectedDataFile=input_output/${{ matrix.model.data }}_output",
    "--epochs=${{ vars.epochs }} --numThreads=${{ vars.threads }}",
    "--accuracyThreshold=${{ matrix.model.limit }}",
    "--inferenceFile=${{ matrix.file.name }}_infer --exportFile=${{ matrix.file.name }}_tod",
    "${{ matrix.model.flags }}",
    libcxx="${{ matrix.target.libcxx }}",
)
