"""Runs a PyTorch model and saves its layers: `python dump_layers.py JOB`.

It runs under the user's Python, so it imports only torch, NumPy and its neighbours.
"""

import json
import os
import runpy
import sys
import traceback
import warnings
import zipfile
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

if TYPE_CHECKING:
    from mlbench.runtimes.pytorch import recording
else:
    import recording

INPUTS, VERDICT = "inputs.npz", "verdict.json"


def load(job: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The model, and the example inputs that come with it."""
    if not job["function"]:
        made = torch.export.load(job["path"])
    else:
        sys.path[:1] = [os.path.dirname(job["path"]), job["root"]]
        names, work = runpy.run_path(job["path"]), os.getcwd()
        if job["function"] not in names:
            raise recording.Refusal(
                f'{job["path"]} does not define "{job["function"]}".', "Check `model`."
            )
        os.chdir(job["root"])  # the function reads its weights from there
        made = names[job["function"]]
        made = made if isinstance(made, torch.nn.Module) else made()
        os.chdir(work)
    if isinstance(made, torch.export.ExportedProgram):
        leaves = torch.utils._pytree.tree_leaves(made.example_inputs or ())
        specs = [one for one in made.graph_signature.input_specs if one.kind.name == "USER_INPUT"]
        pairs = zip((spec.arg.name for spec in specs), leaves, strict=False)
        return made, {name: one for name, one in pairs if isinstance(one, torch.Tensor)}
    module, example = made if isinstance(made, tuple) and len(made) == 2 else (made, ())
    if not isinstance(module, torch.nn.Module):
        raise recording.Refusal(
            f"{job['function']}() gives a {type(module).__name__}.",
            "Return a torch.nn.Module, a module and its inputs, or an exported program.",
        )
    if not isinstance(example, dict):
        example = {f"input_{at}": one for at, one in enumerate(recording.tensors_in(example))}
    return module.eval(), example


def inputs_for(example: dict[str, Any], files: dict[str, str]) -> dict[str, Any]:
    """Those that the manifest gives take the place of the example's."""
    given = {name: torch.from_numpy(np.load(file)) for name, file in files.items()}
    if example and not given.keys() <= example.keys():
        if len(given) != len(example):
            raise recording.Refusal(
                f"the model's inputs are {', '.join(example)}.", "Use those names."
            )
        given = dict(zip(example, given.values(), strict=True))
    inputs = example | {
        name: one.to(example[name].dtype) if name in example else one for name, one in given.items()
    }
    if not inputs:
        raise recording.Refusal("the model comes with no example inputs.", "Give `inputs`.")
    with zipfile.ZipFile(INPUTS, "w") as archive:
        for name, one in inputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = one.float() if one.dtype == torch.bfloat16 else one
                np.save(member, plain.detach().cpu().numpy())
    return inputs


def dump_layers(job: dict[str, Any]) -> dict[str, Any]:
    try:
        torch.manual_seed(job["seed"])
        model, example = load(job)
        dump, run = (
            recording.Dump(),
            recording.run_module if isinstance(model, torch.nn.Module) else recording.run_program,
        )
        with torch.no_grad():
            run(model, inputs_for(example, job["inputs"]), dump)
        dump.close()
    except recording.Refusal as refusal:
        return _verdict("failed", *refusal.args)
    except Exception as error:  # the user's own code, whose traceback belongs in the log
        traceback.print_exc()
        cause = str(error).strip().partition("\n")[0][:300]
        return _verdict("failed", f"PyTorch cannot run the model: {type(error).__name__}: {cause}")
    return _verdict("passed", f"PyTorch {torch.__version__} saved {len(dump.entries)} tensors")


def _verdict(status: str, message: str, *details: str) -> dict[str, Any]:
    return {"status": status, "message": message, "details": details}


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    outcome = dump_layers(json.loads(sys.argv[1]))
    with open(VERDICT, "w", encoding="utf-8") as file:
        json.dump(outcome, file)
    sys.exit(outcome["status"] != "passed")
