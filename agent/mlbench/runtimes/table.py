"""One row for each runtime. Every command reads this file, so it imports none of them."""

from mlbench.base.extensions.runtime import Runtime


def _at(path: str) -> str:
    return f"mlbench.runtimes.{path}"


RUNTIMES = {
    "layers": Runtime(  # what the runtimes' layer recipes share
        checks={
            "layer-inputs": _at("layers.checks:LayerInputsCheck"),
            "layer-outputs": _at("layers.outputs_check:LayerOutputsCheck"),
            "layer-tool": _at("layers.checks:LayerToolCheck"),
        },
        known_errors=_at("layers.known_errors:KNOWN"),
        commands={
            "runner-source": (
                "Print the source of the program that dumps a runtime's layers on a device.",
                _at("layers.cli:command"),
            )
        },
    ),
    "litert": Runtime(
        parser=_at("litert.log:parse"),
        profile=_at("litert.profile:read"),
        fallback_signs=_at("litert.fallback:SIGNS"),
        recipes={"litert/layers": _at("litert.layers:LiteRtLayers")},
        model_suffixes=(".tflite",),
        graph_readers={".tflite": _at("litert.model:read_graph")},
        references={".tflite": _at("litert.replay:open_reference")},
        extras={"litert": ("ai_edge_litert",)},
        benchmark="benchmark_model --graph=MODEL",
    ),
    "onnxruntime": Runtime(
        parser=_at("onnxruntime.log:parse"),
        profile=_at("onnxruntime.profile:read"),
        fallback_signs=_at("onnxruntime.fallback:SIGNS"),
        checks={"dump-layers": _at("onnxruntime.dump_check:DumpLayersCheck")},
        recipes={
            "onnxruntime/compare-layers": _at("onnxruntime.compare_layers:CompareLayers"),
            "onnxruntime/layers": _at("onnxruntime.layers:OnnxRuntimeLayers"),
        },
        tensor_formats={"onnx": _at("onnxruntime.tensor_proto")},
        model_suffixes=(".onnx", ".ort"),
        graph_readers={".onnx": _at("onnxruntime.graph:read_graph")},
        references={".onnx": _at("onnxruntime.replay:open_reference")},
        extras={"replay": ("onnx", "onnxruntime")},
        benchmark="onnxruntime_perf_test -I -m times -r 20 MODEL",
        first_stages=_at("onnxruntime.first_stages:first_stages"),
    ),
    "ncnn": Runtime(
        parser=_at("ncnn.log:parse"),
        profile=_at("ncnn.profile:read"),
        fallback_signs=_at("ncnn.fallback:SIGNS"),
        recipes={"ncnn/layers": _at("ncnn.layers:NcnnLayers")},
    ),
    "mnn": Runtime(
        parser=_at("mnn.log:parse"),
        profile=_at("mnn.profile:read"),
        fallback_signs=_at("mnn.fallback:SIGNS"),
        recipes={"mnn/layers": _at("mnn.layers:MnnLayers")},
        dump_folders=dict.fromkeys((".order", "../.order"), _at("mnn.dump:describe")),
        model_suffixes=(".mnn",),
    ),
    "openvino": Runtime(
        parser=_at("openvino.log:parse"),
        profile=_at("openvino.profile:read"),
        fallback_signs=_at("openvino.fallback:SIGNS"),
        recipes={"openvino/layers": _at("openvino.layers:OpenVinoLayers")},
    ),
    "llama-bench": Runtime(
        parser=_at("llama_cpp.log:parse"),
        fallback_signs=_at("llama_cpp.fallback:SIGNS"),
        tensor_formats={
            "llama-perplexity": _at("llama_cpp.saved_logits"),
            "llama-debug": _at("llama_cpp.debug_logits"),
            "llama-eval-callback": _at("llama_cpp.eval_callback"),
        },
        raw_named_formats=("llama-perplexity", "llama-debug"),
        model_suffixes=(".gguf",),
        benchmark="llama-bench -m MODEL -o json",
    ),
    "pytorch": Runtime(
        recipes={"pytorch/reference": _at("pytorch.reference:PyTorchReference")},
        tensor_formats={"pytorch": _at("pytorch.pt_format")},
        raw_named_formats=("pytorch",),
    ),
    "executorch": Runtime(
        parser=_at("executorch.log:parse"),
        profile=_at("executorch.profile:read"),
        timing_hint="ExecuTorch logs its timing: build it with -DEXECUTORCH_PAL_DEFAULT=posix "
        "-DEXECUTORCH_ENABLE_LOGGING=ON, or put the run between `logcat -c` and "
        "`logcat -d -s ExecuTorch`.",
        recipes={"executorch/layers": _at("executorch.layers:ExecuTorchLayers")},
        tensor_formats={"etdump": _at("executorch.etdump")},
        model_suffixes=(".pte",),
        benchmark="executor_runner --model_path=MODEL",
    ),
    "tensorrt": Runtime(
        parser=_at("tensorrt.log:parse"),
        profile=_at("tensorrt.profile:read"),
    ),
    "megengine": Runtime(
        parser=_at("megengine.log:parse"),
        checks={"load-and-run": _at("megengine.load_and_run:LoadAndRunCheck")},
        recipes={
            "megengine/static-check": _at("megengine.static_check:StaticCheck"),
            "megengine/compare-dumps": _at("megengine.compare_dumps:CompareDumps"),
        },
        commands={
            "static-check": (
                "Tell whether a MegEngine model is static.",
                _at("megengine.cli:command"),
            )
        },
        tensor_formats={"megengine": _at("megengine.dump")},
        raw_named_formats=("megengine",),
        model_suffixes=(".mge",),
        benchmark="load_and_run MODEL --iter 10",
    ),
    "mindspore": Runtime(
        checks={
            "minddata": _at("mindspore.minddata:MindDataCheck"),
            "ascend": _at("mindspore.ascend:AscendCheck"),
        },
        model_suffixes=(".mindir",),
    ),
    "mindspore-lite": Runtime(
        parser=_at("mindspore_lite.log:parse"),
        checks={
            "converter-lite": _at("mindspore_lite.converter_lite:ConverterLiteCheck"),
            "benchmark-train": _at("mindspore_lite.benchmark_train:BenchmarkTrainCheck"),
            "lite-release": _at("mindspore_lite.lite_release:LiteReleaseCheck"),
        },
        recipes={"mindspore-lite/train": _at("mindspore_lite.train:Train")},
        model_suffixes=(".ms",),
        benchmark="benchmark --modelFile=MODEL",
    ),
    "android": Runtime(
        checks={"instrumentation": _at("android.check:InstrumentationCheck")},
        recipes={"android/instrument": _at("android.instrument:Instrument")},
    ),
    "google-benchmark": Runtime(parser=_at("google_benchmark.log:parse")),
}
