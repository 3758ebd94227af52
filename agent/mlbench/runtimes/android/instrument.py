"""The `android/instrument` recipe."""

import posixpath
import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from mlbench.base.spec import OneOrMore
from mlbench.manifest.push import PushSpec
from mlbench.manifest.recipe import Recipe, RecipeContext, Step
from mlbench.runtimes.script import script

_PACKAGE = r"[A-Za-z]\w*(?:\.[A-Za-z]\w*)+"
_USUAL_RUNNER = "androidx.test.runner.AndroidJUnitRunner"


def _package(name: str) -> str:
    if not re.fullmatch(_PACKAGE, name, re.ASCII):
        raise ValueError(f'"{name}" is not a package. Write a form such as com.example.app.')
    return name


def _component(name: str) -> str:
    package, _, runner = name.partition("/")
    if not re.fullmatch(r"[\w.$]*", runner):
        raise ValueError(f'"{runner}" is not the name of a class.')
    return f"{_package(package)}/{runner or _USUAL_RUNNER}"


def _device_path(path: str) -> str:
    normal = posixpath.normpath(path)
    if not normal.isprintable() or posixpath.basename(normal) in ("", ".", "..") or "*" in normal:
        raise ValueError("name one file or folder, such as files/out or /sdcard/Download/out.json.")
    return normal


Package = Annotated[str, AfterValidator(_package)]


class Instrument(Recipe):
    """Installs an app and its tests, runs `am instrument`, pulls files and uninstalls."""

    apks: OneOrMore[PushSpec] = Field(min_length=1)
    """The APKs in the order of their install: host paths, globs, or downloads as in `push`."""
    runner: Annotated[str, AfterValidator(_component)]
    """The tests' package, with /CLASS if their runner is not AndroidJUnitRunner."""
    app: Package | None = None
    """The package under test. With several `apks`, the default is the tests' less `.test`."""
    uninstall: OneOrMore[Package] = []
    """The packages of any further `apks`."""
    arguments: dict[str, str] = {}
    """For the runner, each as `-e NAME VALUE`, such as `class` or `size`."""
    grant_permissions: bool = True
    """Grant the permissions that the APKs ask for, so that no dialog holds a test up."""
    files: OneOrMore[Annotated[str, AfterValidator(_device_path)]] = []
    """What the tests write, to pull: absolute paths, or paths in a debuggable app's data folder."""
    min_tests: int = Field(default=1, ge=1)
    """The fewest tests that must have run."""
    symbols: OneOrMore[str] = []
    """Host files, folders or globs with the app's unstripped libraries, for a native crash."""

    @model_validator(mode="after")
    def _names_differ(self) -> "Instrument":
        names = [posixpath.basename(path) for path in self.files]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f'two of `files` would land as "{twice[0]}". Pull their folders.')
        return self

    def expand(self, context: RecipeContext) -> dict[str, Step]:
        tests = self.runner.partition("/")[0]
        has_app = len(self.apks) > 1 or "*" in self.apks[0].source
        app = self.app or (tests.removesuffix(".test") if has_app else tests)
        packages = list(dict.fromkeys([tests, app, *self.uninstall]))
        options = [word for pair in self.arguments.items() for word in ("-e", *pair)]
        check = {"min_tests": self.min_tests, "crash_log": "crash.log", "packages": packages}
        step: Step = {
            "vars": {
                "push": [_apk(number, apk) for number, apk in enumerate(self.apks)],
                "pull": [f"pulled/{posixpath.basename(path)}" for path in self.files],
                "words": [*options, self.runner],
                "files": "\n".join(self.files),
                "check": check | {"symbols": self.symbols},
            },
            "push": "${{ vars.push }}",
            "run": script(
                "android/instrument.sh",
                "${{ vars.words }}",
                packages=f"'{' '.join(packages)}'",
                app=app,
                install_flags="'-r -t -g'" if self.grant_permissions else "'-r -t'",
                files='"${{ vars.files }}"',
            ),
            "teardown": script("android/uninstall.sh", *packages),
            "pull": "${{ vars.pull }}",
            "checks": [{"instrumentation": "${{ vars.check }}"}],
        }
        return {"instrument": step if context.device else step | {"device": {"kind": "adb"}}}


def _apk(number: int, apk: PushSpec) -> dict[str, Any]:
    """Old releases of `pm` go by the suffix, which a URL may lack."""
    name = f"{posixpath.basename(apk.origin).removesuffix('.apk')}.apk" if apk.url else ""
    return apk.model_dump(by_alias=True, exclude_defaults=True) | {"to": f"apks/{number:03}/{name}"}
