# shellcheck shell=sh disable=SC2154,SC2086
# Converts $source to $output, and the backbones among the arguments.
# The unpack step writes the .flags files, to suit the release.
export LD_LIBRARY_PATH="converter${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
[ -z "$quantize" ] || quantize=$(cat converter/weight_quant.flags)
[ -z "$unfused" ] || unfused=$(cat converter/no_fusion.flags)
converter/converter_lite --fmk=MINDIR --modelFile="$source.mindir" --outputFile="$output" \
  --trainModel=true $unfused $quantize
for backbone; do
  converter/converter_lite --fmk=MINDIR --modelFile="$backbone.mindir" --outputFile="$backbone" \
    $quantize
done
