import pytest
from mlbench.manifest.recipe import RECIPES, Recipe

from tests.planning import mistakes_of, plan_of


class TwoSteps(Recipe):
    size: int = 1

    def expand(self, context):
        return {
            "make": {"device": "host", "matrix": {"model": ["i", "j"]}, "run": f"make {self.size}"},
            "use": {
                "needs": "make",
                "matrix": {"model": ["i", "j"]},
                "run": "${{ needs.make.dir }}",
            },
        }


@pytest.fixture(autouse=True)
def _two_steps(monkeypatch):
    monkeypatch.setitem(RECIPES.built_in, "test/two", "")
    monkeypatch.setitem(RECIPES._loaded, "test/two", TwoSteps)


def test_the_keys_of_a_stage_reach_the_right_steps(tmp_path):
    cases = plan_of(
        tmp_path,
        """
        r:
          uses: test/two
          matrix: {model: [2, 3]}
          with: {size: "${{ matrix.model }}"}
          device: pixel
          env: {M: "${{ matrix.model }}"}
          checks: [{log: {contains: ok}}]
        """,
    )
    make, use = (cases[f"r/{step}[model=3,step.model=j]"] for step in ("make", "use"))
    assert len(cases) == 8
    assert (make.spec.run, make.spec.env, use.spec.env) == ("make 3", {"M": "3"}, {"M": "3"})
    assert (make.spec.device.name, use.spec.device.name) == ("host", "pixel")
    assert (len(make.spec.checks), len(use.spec.checks)) == (0, 1)
    assert use.needs[0].cases == (make,)
    assert use.source.place("checks", 0).line == 9


def test_to_need_the_stage_is_to_need_all_its_steps(tmp_path):
    cases = plan_of(
        tmp_path,
        """
        r: {uses: test/two}
        all: {needs: r, run: x}
        one: {needs: r/make, matrix: {model: [i]}, run: "x ${{ needs.r/make.dir }}"}
        """,
    )
    assert len(cases["all"].needs[0].cases) == 4
    assert [case.id for case in cases["one[model=i]"].needs[0].cases] == ["r/make[model=i]"]


def test_a_wrong_parameter_or_step_is_placed(tmp_path):
    found = mistakes_of(
        tmp_path,
        """
        bad: {uses: test/two, with: {size: big}}
        r: {uses: test/two}
        s: {needs: r/mak, run: x}
        """,
    )
    assert found[0].startswith('m.yml:3:38: "size" in `with` of test/two must be a whole number')
    assert found[1] == 'm.yml:5:14: unknown step "r/mak". Did you mean "r/make"?'


class DeviceFirst(Recipe):
    def expand(self, context):
        judge = {"device": "host", "run": "judge"}
        return {"dump": {"run": "dump"}, "time": {"run": "time"}, "judge": judge}


def test_a_stages_setup_goes_to_each_step_that_runs_on_its_device(tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES._loaded, "test/two", DeviceFirst)
    stage = "r: {uses: test/two, setup: 'up ${{ device.name }}', device_settings: {screen_on: yes}}"
    cases = plan_of(tmp_path, stage).values()
    assert [case.id for case in cases if case.spec.has_setup] == ["r/dump", "r/time"]
    assert all("device.name" in case.spec.setup for case in cases if case.spec.device_settings)
