from mlbench.reports.grid import case_rows

from tests.reports.samples import case


def cell(device, **matrix):
    values = ",".join(f"{key}={value}" for key, value in matrix.items())
    return case(f"infer[{values}]", device=device, matrix=matrix)


def layout(*cases):
    return {row.label: list(row.cells) for row in case_rows(cases)}


def test_the_key_that_chose_the_device_becomes_the_column():
    phones = {"arm64": "new", "arm32": "old"}
    cases = [cell(phones[abi], model=model, abi=abi) for model in "ab" for abi in phones]
    assert layout(*cases) == {"infer[model=a]": ["new", "old"], "infer[model=b]": ["new", "old"]}


def test_models_that_happened_to_land_on_different_twins_keep_their_names():
    assert layout(cell("one", model="a"), cell("two", model="b")) == {
        "infer[model=a]": ["one"],
        "infer[model=b]": ["two"],
    }


def test_a_case_that_reached_no_device_keeps_its_whole_id():
    assert layout(cell("one", phone="one"), cell(None, phone="two")) == {
        "infer": ["one"],
        "infer[phone=two]": ["no device"],
    }


def test_the_cases_that_each_makes_share_the_row_of_their_origin():
    twins = [case(f"infer[on={name}]", device=name, origin="infer") for name in ("one", "two")]
    assert layout(*twins) == {"infer": ["one", "two"]}
