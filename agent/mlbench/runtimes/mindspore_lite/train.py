"""`mindspore-lite/train`: export, convert, then train on x86 and on phones.

The steps find each other through matrix keys that `include` adds, which keeps them out of the ids:
a run names its `file`, and a conversion names its `script` and the target that `holds` converters.
"""

import os
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from mlbench.base.spec import OneOrMore, Spec
from mlbench.lab.selector import HOST, Selector
from mlbench.manifest.recipe import Recipe, RecipeContext, Step
from mlbench.runtimes.mindspore_lite import scripts
from mlbench.runtimes.mindspore_lite.benchmark_train import NUMBER
from mlbench.runtimes.mindspore_lite.cells import Conversion, Run, runs_of
from mlbench.runtimes.mindspore_lite.model_list import read_model_list
from mlbench.runtimes.mindspore_lite.release import TARGETS, TargetName, find_archive
from mlbench.runtimes.switch import or_switch

_DATA = "input_output"
_VALGRIND_LOG = "valgrind.log"
# One process compares up to five times. The first is the model that was trained.
_METRICS = {
    name: {"pattern": pattern.format(f"({NUMBER})"), "pick": "first", "decimal": "point"} | more
    for name, pattern, more in (
        ("mean_bias_percent", "Mean bias of all nodes/tensors: {}%", {"unit": "%"}),
        ("epoch_ms", "AvgRunTime = {} ms", {"optional": True}),
        ("prepare_ms", "PrepareTime = {} ms", {"optional": True}),
    )
}


class Export(Spec):
    """Makes each model with `python <name>_train_export.py EPOCHS`."""

    device: Selector = Selector.model_construct(name=HOST)
    """Where the scripts run: the host, or a container of the lab file."""
    model_zoo: str | None = None
    """`CLOUD_MODEL_ZOO`, as a path on that device. The default is the runner's own variable."""
    python: OneOrMore[str] = Field(default=["python"], min_length=1)
    """The interpreter that has MindSpore."""
    push: OneOrMore[str] = []
    """What the scripts need besides the `.py` files in `models`."""


class Train(Recipe):
    """Converts each model of a list, and trains it with `benchmark_train` on each target."""

    release: str = Field(min_length=1)
    """The folder that holds `ubuntu_x86/`, `android_aarch64/` and `android_aarch32/`."""
    models: str = Field(min_length=1)
    """The folder of the `<name>_train.mindir` files, or of the scripts that export them."""
    model_list: str = Field(default="models_ms_train.cfg", alias="list", min_length=1)
    """The model list."""
    io: str | None = None
    """The folder of inputs and expected outputs. The default is `input_output` in `models`."""
    targets: OneOrMore[TargetName] = Field(default=list(TARGETS), min_length=1)
    """Where to train."""
    devices: dict[TargetName, Selector] = {}
    """A device for a target. The default is the host for x86, and else a phone with the ABI."""
    epochs: int = Field(default=1, ge=0)
    """How many epochs to train."""
    threads: int = Field(default=2, ge=1)
    """How many threads train."""
    accuracy_limit: float = Field(default=0.5, ge=0)
    """The highest mean bias, in percent, for a line of the list that gives none."""
    valgrind: bool = False
    """Run x86 under valgrind, and fail on a memory error."""
    libcxx: dict[Literal["arm64", "arm32"], str] = {}
    """A `libc++_shared.so` on the host for a target, in place of the one on the phone."""
    export: Annotated[Export | None, or_switch(Export)] = None
    """Export the models first. `true` takes the defaults."""

    @model_validator(mode="after")
    def _valgrind_has_a_target(self) -> "Train":
        if self.valgrind and "x86" not in self.targets:
            raise ValueError("`valgrind` is for x86, which is not in `targets`. Add it.")
        return self

    def expand(self, context: RecipeContext) -> dict[str, Step]:
        entries = read_model_list(context.root / self.model_list)
        examples = list(dict.fromkeys(e.name for e in entries if "code_example" in e.flags))
        runs = runs_of([entry for entry in entries if "code_example" not in entry.flags])
        runs = [run for run in runs if "arm64" in self.targets or "fp16" not in run.entry.flags]
        if not runs:
            reason = f"{self.model_list} has no model to train on {', '.join(self.targets)}"
            return {"run": {"device": HOST, "run": "false", "skip": reason}}
        names = dict.fromkeys(self.targets)
        targets = {name: self._target(name, context) for name in dict.fromkeys(["x86", *names])}
        steps = {"unpack": _unpack_step(list(targets.values()))}
        if self.export:
            steps["export"] = self._export_step(self.export, runs, context)
        steps["convert"] = self._convert_step(runs)
        if examples:
            steps["code-example"] = {
                "device": HOST,
                "matrix": {"program": examples},
                "run": "false",
                "skip": "code_example names a program, not a model; give it a stage of its own",
            }
        return steps | {"run": self._run_step(runs, [targets[name] for name in names])}

    def _target(self, name: TargetName, context: RecipeContext) -> dict[str, Any]:
        target = TARGETS[name]
        valgrind = self.valgrind and name == "x86"
        given = [path for key, path in self.libcxx.items() if key == name]
        return {
            "name": name,
            "archive": find_archive(context.root, self.release, name),
            "parts": ["runtime"] * (name in self.targets) + ["converter"] * (name == "x86"),
            "device": self._device(name, context.device).model_dump(exclude_defaults=True),
            "push": [{"from": path, "to": "libc++_shared.so"} for path in given],
            "libcxx": target.libcxx,
            "wrapper": ["valgrind", f"--log-file={_VALGRIND_LOG}"] if valgrind else [],
            "checks": [{"valgrind": {"file": _VALGRIND_LOG}}] if valgrind else [],
            "pull": [_VALGRIND_LOG] if valgrind else [],
        }

    def _device(self, name: TargetName, of_stage: Selector | None) -> Selector:
        if name in self.devices:
            return self.devices[name]
        if abi := TARGETS[name].abi:
            return (of_stage or Selector(kind="adb")).model_copy(update={"abi": abi})
        return of_stage if of_stage and set(self.targets) == {name} else Selector(name=HOST)

    def _export_step(self, export: Export, runs: Sequence[Run], context: RecipeContext) -> Step:
        zoo = export.model_zoo
        if zoo and export.device.name == HOST:
            zoo = str(context.root / zoo)
        made: dict[str, dict[str, None]] = {}
        for run in runs:
            paths = _mindirs(run.conversion) + ([] if self.io else _data_globs(run))
            made.setdefault(run.entry.name, {}).update(dict.fromkeys(paths))
        return {
            "device": export.device.model_dump(exclude_defaults=True),
            "matrix": {
                "script": list(made),
                "include": [{"script": name, "makes": list(paths)} for name, paths in made.items()],
            },
            "vars": {
                "models": self.models,
                "push": export.push,
                "python": export.python,
                "epochs": str(self.epochs),
                "zoo": zoo or "",
            },
            "push": [
                "${{ vars.models }}/${{ matrix.script }}_train_export.py",
                "${{ vars.models }}/*.py",
                "${{ vars.push }}",
            ],
            "env": {"CLOUD_MODEL_ZOO": "${{ vars.zoo || env.CLOUD_MODEL_ZOO }}"},
            "run": scripts.EXPORT,
            "pull": ["${{ matrix.makes }}"],
        }

    def _convert_step(self, runs: Sequence[Run]) -> Step:
        conversions = dict.fromkeys(run.conversion for run in runs)
        folder = "${{ needs.export.dir }}" if self.export else "${{ vars.models }}"
        return {
            "device": self._converter_device(),
            "needs": ["unpack", "export"] if self.export else ["unpack"],
            "matrix": {
                "file": [_file(conversion) for conversion in conversions],
                "include": [
                    {"file": conversion.output, "script": conversion.model, "holds": "converter"}
                    for conversion in conversions
                ],
            },
            "vars": {"models": os.path.normpath(self.models)},
            "push": [
                "${{ needs.unpack.dir }}/converter",
                f"{folder}/${{{{ matrix.file.mindirs[0] }}}}",
                f"{folder}/${{{{ matrix.file.mindirs[1] || matrix.file.mindirs[0] }}}}",
            ],
            "run": scripts.CONVERT,
            "checks": [{"converter-lite": {"models": ["${{ matrix.file.models }}"]}}],
            "pull": ["${{ matrix.file.models }}"],
        }

    def _converter_device(self) -> dict[str, Any]:
        """The converter is an x86 Linux program, like that target's `benchmark_train`."""
        return self.devices.get("x86", Selector(name=HOST)).model_dump(exclude_defaults=True)

    def _run_step(self, runs: Sequence[Run], targets: Sequence[dict[str, Any]]) -> Step:
        exported = self.export and not self.io
        folder = f"${{{{ needs.export.dir }}}}/{_DATA}" if exported else "${{ vars.io }}"
        return {
            "device": "${{ matrix.target.device }}",
            "needs": ["unpack", "convert", *(["export"] if exported else [])],
            "matrix": {
                "model": [self._model(run) for run in runs],
                "target": list(targets),
                "exclude": [
                    {"model": run.name, "target": target["name"]}
                    for run in runs
                    for target in targets
                    if "fp16" in run.entry.flags and target["name"] != "arm64"
                ],
                "include": [entry for run in runs for entry in self._additions(run)],
            },
            "vars": {
                "io": os.path.normpath(self.io or os.path.join(self.models, _DATA)),
                "epochs": str(self.epochs),
                "threads": str(self.threads),
            },
            "skip": "${{ matrix.irrelevant || '' }}",
            "push": [
                "${{ needs.unpack.dir }}/runtime",
                "${{ matrix.target.push }}",
                "${{ needs.convert.dir }}/*.ms",
                {"from": f"{folder}/${{{{ matrix.model.data }}}}_input*.bin", "to": f"{_DATA}/"},
                {"from": f"{folder}/${{{{ matrix.model.data }}}}_output*.bin", "to": f"{_DATA}/"},
            ],
            "run": scripts.TRAIN,
            "checks": [
                "${{ matrix.target.checks }}",
                {"benchmark-train": {"warning": "${{ matrix.model.warning }}"}},
            ],
            "metrics": _METRICS,
            "pull": ["${{ matrix.target.pull }}"],
        }

    def _model(self, run: Run) -> dict[str, Any]:
        ignored = " ".join(run.entry.ignored)
        return {
            "name": run.name,
            "data": run.data,
            "limit": run.entry.limit or f"{self.accuracy_limit:g}",
            "flags": list(run.flags),
            "warning": ignored
            and f'{self._place(run)}: "{ignored}" is no option, and was ignored.',
        }

    def _additions(self, run: Run) -> list[dict[str, Any]]:
        joins = {"model": run.name, "file": _file(run.conversion), "script": run.entry.name}
        if "noarm32" in run.entry.flags and "fp16" not in run.entry.flags:
            reason = f"{self._place(run)} marks it noarm32"
            skip = {"model": run.name, "target": "arm32", "irrelevant": reason}
            return [joins, skip] if "arm32" in self.targets else [joins]
        return [joins]

    def _place(self, run: Run) -> str:
        return f"{self.model_list}:{run.entry.line}"


def _unpack_step(targets: Sequence[dict[str, Any]]) -> Step:
    return {
        "device": HOST,
        "matrix": {
            "target": list(targets),
            "include": [{"target": t["name"], "holds": t["parts"][-1]} for t in targets],
        },
        "push": [{"from": "${{ matrix.target.archive }}", "to": "archive/"}],
        "run": scripts.UNPACK,
        "checks": [{"lite-release": {}}],
        "pull": ["${{ matrix.target.parts }}"],
    }


def _file(conversion: Conversion) -> dict[str, Any]:
    backbones = [conversion.backbone] if conversion.backbone else []
    return {
        "name": conversion.output,
        "source": conversion.source,
        "mindirs": _mindirs(conversion),
        "backbones": backbones,
        "models": [f"{name}.ms" for name in (conversion.output, *backbones)],
        "unfused": "yes" if conversion.unfused else "",
        "quantize": "yes" if conversion.quantize else "",
    }


def _mindirs(conversion: Conversion) -> list[str]:
    return [f"{name}.mindir" for name in (conversion.source, conversion.backbone) if name]


def _data_globs(run: Run) -> list[str]:
    return [f"{_DATA}/{run.data}_{side}*.bin" for side in ("input", "output")]
