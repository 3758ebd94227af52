from mlbench.plan import matrix

from tests.planning import mistakes_of, plan_of


def test_exclude_and_include_work_as_in_a_workflow(tmp_path):
    cases = plan_of(
        tmp_path,
        """
        a:
          matrix:
            model: [x, y]
            abi: [32, 64]
            exclude: [{model: y, abi: 32}]
            include:
              - {tol: loose}
              - {abi: 64, tol: tight}
              - {model: z, abi: 64, tol: new}
          run: ./t ${{ matrix.tol }}
        """,
    )
    assert {key: case.spec.run for key, case in cases.items()} == {
        "a[model=x,abi=32]": "./t loose",
        "a[model=x,abi=64]": "./t tight",
        "a[model=y,abi=64]": "./t tight",
        "a[model=z,abi=64,tol=new]": "./t new",
    }


def test_a_mapping_goes_by_its_name(tmp_path):
    cases = plan_of(
        tmp_path,
        """
        a:
          matrix:
            model: [{name: x, path: m/x.onnx}, {name: y, path: m/y.onnx}, {path: z, bits: 8}]
            exclude: [{model: y}]
          run: ./t ${{ matrix.model.path }}
        """,
    )
    assert {key: case.spec.run for key, case in cases.items()} == {
        "a[model=x]": "./t m/x.onnx",
        "a[model=z+8]": "./t z",
    }


def test_a_glob_gives_a_case_for_each_file(tmp_path):
    (tmp_path / "m").mkdir()
    for name in ("b.mge", "a.mge", "c.txt"):
        (tmp_path / "m" / name).touch()
    stage = "a: {matrix: {f: {glob: m/*.mge}}, run: './t ${{ matrix.f }} ${{ matrix.f.stem }}'}"
    assert {key: case.spec.run for key, case in plan_of(tmp_path, stage).items()} == {
        "a[f=a.mge]": "./t m/a.mge a",
        "a[f=b.mge]": "./t m/b.mge b",
    }


def test_folders_differ_on_any_file_system_and_suit_an_artifact(tmp_path):
    values = '[A, a, "a/..", "a:b", "a*b", 模, 型, ' + "x" * 300 + ", " + "x" * 301 + "]"
    cases = plan_of(tmp_path, f"s: {{matrix: {{v: {values}}}, run: x}}")
    folders = [case.folder for case in cases.values()]
    assert len({name.lower() for name in folders}) == 9
    assert all(len(name) < 128 and not set(name) & set('/":<>|*?') for name in folders)


def needs_of(case):
    return [needed.id for group in case.needs for needed in group.cases]


def test_a_case_waits_only_for_cases_that_agree_on_shared_keys(tmp_path):
    cases = plan_of(
        tmp_path,
        """
        infer:
          needs: [convert, build]
          matrix: {model: [x, y], threads: [1]}
          run: ./t ${{ needs.convert.dir }}
        convert: {matrix: {model: [x, y]}, run: x}
        build: {matrix: {abi: [32, 64]}, run: x}
        """,
    )
    case = cases["infer[model=y,threads=1]"]
    assert needs_of(case) == ["convert[model=y]", "build[abi=32]", "build[abi=64]"]
    assert f"{tmp_path}/out/cases/convert-y/files" in case.spec.run
    assert list(cases).index("build[abi=64]") < list(cases).index(case.id)


def test_dir_is_refused_where_several_cases_or_none_match(tmp_path):
    found = mistakes_of(
        tmp_path,
        """
        build: {matrix: {abi: [32, 64]}, run: x}
        several: {needs: build, run: "x ${{ needs.build.dir }}"}
        none: {needs: build, matrix: {abi: [16]}, run: "x ${{ needs.build.dir }}"}
        """,
    )
    assert "use needs.build.dirs" in found[0]
    assert 'no case of "build" agrees with abi=16' in found[1]


def test_an_entry_names_a_globbed_file_by_its_name_or_its_path(tmp_path):
    (tmp_path / "m").mkdir()
    for name in "abc":
        (tmp_path / "m" / name).touch()
    stage = """
        s:
          matrix: {f: {glob: m/*}, exclude: [{f: m/c}], include: [{f: a, t: 1}, {f: m/b, t: 2}]}
          run: x ${{ matrix.t }}
        """
    runs = {key: case.spec.run for key, case in plan_of(tmp_path, stage).items()}
    assert runs == {"s[f=a]": "x 1", "s[f=b]": "x 2"}


def test_an_entry_for_each_model_tries_only_that_models_cells(tmp_path, monkeypatch):
    tried, agrees = [], matrix._agrees
    monkeypatch.setattr(matrix, "_agrees", lambda *pair: tried.append(pair) or agrees(*pair))
    entries = ", ".join(f"{{m: {model}, t: 1}}" for model in range(50))
    plan_of(
        tmp_path, f"s: {{run: x, matrix: {{m: {[*range(50)]}, p: [a, b], include: [{entries}]}}}}"
    )
    assert len(tried) == 100


def test_set_takes_an_entry_away_with_the_cells_that_it_extends(tmp_path):
    stage = """
        s:
          matrix:
            m: ${{ vars.models }}
            include: [{m: b, known: x}, {m: own}, {m: "${{ vars.extra }}"}]
          run: x
        """
    head = "vars: {models: [a, b], extra: a}\n"
    assert list(plan_of(tmp_path, stage, head)) == ["s[m=a]", "s[m=b]", "s[m=own]"]
    narrowed = plan_of(tmp_path, stage, head, ["models=a", "extra=new"])
    assert list(narrowed) == ["s[m=a]", "s[m=own]", "s[m=new]"]
