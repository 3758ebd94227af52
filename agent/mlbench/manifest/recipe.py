"""What a recipe provides, and what it is given."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlbench.base.extensions.registry import Registry
from mlbench.base.spec import Spec
from mlbench.lab.selector import Selector

Step = dict[str, Any]
"""A plain stage, as a manifest would hold it."""


@dataclass(frozen=True)
class RecipeContext:
    root: Path
    """The manifest's folder."""
    device: Selector | None = None
    """The stage's own `device`, if it has one."""


class Recipe(Spec):
    """Its fields are the keys of `with`."""

    @abstractmethod
    def expand(self, context: RecipeContext) -> dict[str, Step]:
        """Steps by name. They become the stages `<stage>/<step>`; a lone step is `<stage>`.

        A step needs its siblings by their short names. Text in its `matrix` and `vars` is taken
        as it is; all other text may hold expressions. A step with no `device` takes the stage's.
        Raise `InputError` for a parameter that does not fit the files.
        """


RECIPES: Registry[type[Recipe]] = Registry("mlbench.recipes", field="recipes")
