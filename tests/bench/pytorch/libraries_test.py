"""Programs on PyTorch's libraries give the same results on Tarn as on the native allocator."""

import functools
from contextlib import ExitStack
from pathlib import Path

import pytest

from bench.pytorch.libraries.plan import MODEL, PROGRAMS
from bench.pytorch.libraries.report import markdown
from bench.pytorch.report import Run
from bench.pytorch.team import Team


@pytest.fixture(scope="module")
def team_of():
    """Returns the team with a given number of ranks. Cases share it, since imports are slow."""
    with ExitStack() as stack:
        yield functools.cache(lambda ranks: Team(stack, ["tarn", "native"], ranks))


@functools.cache
def is_model_at_hand():
    import huggingface_hub

    try:
        return Path(MODEL).is_dir() or bool(huggingface_hub.hf_hub_download(MODEL, "config.json"))
    except huggingface_hub.errors.LocalEntryNotFoundError:
        return False


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.gpu("torch", *program.needs))
        for name, program in PROGRAMS.items()
    ],
)
def test_the_results_are_the_same(name, team_of):
    program = PROGRAMS[name]
    if program.module == "pretrained" and not is_model_at_hand():
        pytest.skip(f"{MODEL} cannot be fetched. TARN_BENCH_MODEL can name a folder that holds it.")
    team = team_of(program.ranks)
    before = team.ask("tarn", "counters")["allocations"]
    digests = team.call("load_library", program.module, name)
    team.call("unload")
    assert digests["tarn"] == digests["native"]
    assert team.ask("tarn", "counters")["allocations"] > before + 50


def test_the_table_pairs_steps_and_shows_a_difference():
    run = Run(
        digests={"tarn": "one", "expandable": "another"},
        passes={"tarn": [[0.001, 0.02, 0.3]], "expandable": [[0.002, 0.02, 0.2]]},
        peaks={"tarn": {"reserved": 1000 << 20}, "expandable": {"reserved": 1100 << 20}},
        counters=[],
    )
    figures = "| Different | 20.0 | 20.0 | 1.00 (0.75 to 1.25) | 1,000 | 1,100 |"
    assert f"| {PROGRAMS['ddp'].title} {figures}" in markdown({"ddp": run})
