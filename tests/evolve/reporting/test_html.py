from evolve.reporting.html import render_template
from evolve.reporting.table import Summary, Table


def test_backticks_in_prose_become_code_and_other_cells_stay_as_they_are():
    tables = [
        Table(title="", header=["", ""], rows=[["", "Run `<audit>`."]], note="Give `--truth`.", wraps_text=True),
        Table(title="", header=["", ""], rows=[["", "`choice`"]]),
    ]
    page = render_template("report.html", summary=Summary(title="", heading="", tables=[], verdicts=[]), tables=tables)
    assert "Run <code>&lt;audit&gt;</code>." in page
    assert "Give <code>--truth</code>." in page
    assert "<td>`choice`</td>" in page
