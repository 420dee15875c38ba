import pandas as pd
import pytest

import evolve
from evolve.core.schema import Schema
from evolve.evaluation.simulator import create_world_schema
from evolve.inputs.rewards import read_rewards
from sim.worlds import load_world
from tests.helpers import REFERENCE_REWARDS

HOUSE_SCHEMA = create_world_schema(load_world("house"))
TUG_SCHEMA = Schema(name="tug", reward_names=("left", "right"), event_names=("went_left",), default_points={})
HEADER = ",".join(HOUSE_SCHEMA.reward_names)
ROW = ",".join(map(str, REFERENCE_REWARDS))
PLAIN_CSV = f"{HEADER}\n{ROW}\n"


def write_csv(directory, content):
    path = directory / "mes données.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(PLAIN_CSV, id="plain"),
        pytest.param("\ufeff" + PLAIN_CSV.replace("\n", "\r\n"), id="bom-and-crlf"),
        pytest.param(PLAIN_CSV.replace("\n", "\r"), id="carriage-returns"),
        pytest.param(PLAIN_CSV.replace(",", ";").replace(".", ","), id="decimal-commas"),
        pytest.param(PLAIN_CSV.replace(",", "\t"), id="tabs"),
        pytest.param(PLAIN_CSV.upper().replace(",", " , "), id="upper-case-and-spaces"),
        pytest.param(f"r_d,r_p,r_c,r_w,r_u,r_s,r_m,r_f\n{ROW}", id="paper-notation"),
        pytest.param("\n".join(",".join(line.split(",")[::-1]) for line in (HEADER, ROW)), id="reversed-columns"),
        pytest.param(f'note,{HEADER},score\n"one, two",{ROW},3\n', id="extra-columns"),
        pytest.param(f"My vectors, for dirt; and fire\n\n{HEADER}\n\n{ROW}\n,,,,,,,\n", id="title-and-empty-rows"),
        pytest.param(
            HEADER + "\n" + ",".join(f'"{reward}"'.replace(".", ",") for reward in REFERENCE_REWARDS),
            id="quoted-decimal-commas",
        ),
    ],
)
def test_csv_dialects_give_same_rewards(tmp_path, text):
    assert read_rewards(write_csv(tmp_path, text), HOUSE_SCHEMA).tolist() == [REFERENCE_REWARDS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN_CSV.replace("0.3", "", 1), "row 2, column centre .* an empty cell"),
        (PLAIN_CSV.replace("0.8", "NaN"), "row 2, column fire"),
        (PLAIN_CSV.replace("centre", "center"), "no column for centre .*'center'"),
        (PLAIN_CSV.replace(".", ","), "decimal commas"),
        (PLAIN_CSV.replace("centre", "centre,Plug"), "two columns"),
        (PLAIN_CSV.replace(",", ";").replace("0.6", "1,500"), "comma"),
        (HEADER, "no rows"),
        ("", "no column"),
        (PLAIN_CSV.encode("utf-16"), "UTF-8"),
    ],
    ids=["empty-cell", "nan", "misspelt", "unquoted", "duplicate", "thousands", "no-rows", "empty", "utf-16"],
)
def test_invalid_csv_error_names_file_and_cause(tmp_path, content, message):
    with pytest.raises(evolve.InputError, match=f"données.*{message}"):
        read_rewards(write_csv(tmp_path, content), HOUSE_SCHEMA)


def test_total_row_is_skipped_and_other_summary_row_is_refused(tmp_path):
    table = "name,left,right\na,1,2\nb,3,5\n"
    assert read_rewards(write_csv(tmp_path, table + "Total,4,7\n"), TUG_SCHEMA).tolist() == [[1, 2], [3, 5]]
    with pytest.raises(evolve.InputError, match="row 4 is labelled 'Average'"):
        read_rewards(write_csv(tmp_path, table + "Average,2,3.5\n"), TUG_SCHEMA)


def test_candidate_log_and_data_frame_are_read_as_rewards(completed_run):
    expected = completed_run.candidates[list(HOUSE_SCHEMA.reward_names)].to_numpy().tolist()
    assert read_rewards(completed_run.folder / "candidates.csv", HOUSE_SCHEMA).tolist() == expected
    assert read_rewards(completed_run.candidates, HOUSE_SCHEMA).tolist() == expected


def test_series_is_read_by_label():
    series = pd.Series(REFERENCE_REWARDS, list(HOUSE_SCHEMA.reward_names))
    assert read_rewards(series[::-1], HOUSE_SCHEMA).tolist() == [REFERENCE_REWARDS]


@pytest.mark.slow
def test_event_columns_and_numeric_file_name_are_not_read_as_rewards(working_directory):
    (working_directory / "1 best.csv").write_text("agent0,agent1,r0,r1\n1,2,3,4")
    schema = create_world_schema(load_world("gym:deep-sea-treasure-v0"))
    assert read_rewards("1 best.csv", schema).tolist() == [[1, 2]]
