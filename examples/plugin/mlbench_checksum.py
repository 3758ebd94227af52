"""A plug-in for mlbench that adds one check and one recipe."""

import hashlib
from typing import Any

from mlbench import Check, CheckContext, CheckResult, Recipe, RecipeContext


class Sha256(Check):
    """A file has exactly this content."""

    file: str
    digest: str

    def reads(self) -> list[str]:
        return [self.file]

    def run(self, context: CheckContext) -> CheckResult:
        path = context.folder / self.file
        if not path.is_file():
            return CheckResult(status="failed", message=f"{self.file} was not written.")
        found = hashlib.sha256(path.read_bytes()).hexdigest()
        status = "passed" if found == self.digest else "failed"
        return CheckResult(status=status, message=f"{self.file} has the digest {found}.")


class Reproducible(Recipe):
    """Runs a command on the host and on the stage's device, and demands the same bytes."""

    command: str
    output: str

    def expand(self, context: RecipeContext) -> dict[str, dict[str, Any]]:
        make = {"run": self.command, "pull": self.output}
        return {
            "reference": make | {"device": "host"},
            "again": make,
            "compare": {
                "device": "host",
                "needs": ["reference", "again"],
                "vars": {"output": self.output},
                "run": "cmp ${{ needs.reference.dir }}/${{ vars.output }}"
                " ${{ needs.again.dir }}/${{ vars.output }}",
            },
        }
