"""A summary, and a profile, in a program that was started with no option for them."""

import json
from xml.etree import ElementTree

NAME = "<img src=x>\x1b[2J"


def test_a_summary_has_a_table_and_a_plot(start, eventually):
    program = start("limit=25%")
    program("malloc(100)")
    eventually(lambda: program("len(tarn.summary().samples)") >= 2)
    headings, row = program("str(tarn.summary())").splitlines()
    assert headings.split()[:4] == ["Device", "0", "Live", "Cached"]
    assert row.split()[:3] == ["(default)", "100.00", "MiB"]
    page = ElementTree.fromstring(program("tarn.summary()._repr_html_()"))
    assert len(page.findall(".//{*}polygon")) == 2
    assert {"limit", "256.00 MiB"} <= {each.text for each in page.findall(".//{*}text")}


def test_a_regions_name_stays_text_and_a_missing_plot_is_explained(start):
    program = start("publish=off")
    made = f"tarn.Summary(0, tarn.stats(), {{{NAME!a}: tarn.stats()}}, tarn.summary().samples)"
    assert r"<img src=x>\x1b[2J" in program(f"str({made})")
    page = ElementTree.fromstring(program(f"{made}._repr_html_()"))
    assert page.find(".//img") is None
    assert "publish=off" in page.find("p").text


def test_a_profile_starts_and_stops_in_a_running_program(start, command, tmp_path):
    program, file = start(), tmp_path / "late.tarn"
    older = program("peak(500), tagged('weights', 100)")[1]
    program(f"tarn.start_profile({str(file)!a}), malloc(50), free({older}), tarn.stop_profile()")
    program("malloc(300)")
    report = command("report", file).stdout
    assert "150.00 MiB" in report
    assert "weights" in report
    warnings = json.loads(command("report", file, "--format", "json").stdout)["warnings"]
    assert [each for each in warnings if "free" in each or "short" in each] == []
