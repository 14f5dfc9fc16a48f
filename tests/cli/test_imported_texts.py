"""Predictions whose cases are texts."""

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("text", "flags"), [("where is my parcel, no. {}", ()), ("parcel{}", ("--text", "body"))]
)
def test_a_report_holds_their_texts_only_when_cases_are_asked_for(
    hierviz_command, tmp_path, text, flags
):
    cases = {"true": ["late", "lost"] * 15, "predicted": ["lost"] * 30}
    texts = [text.format(number) for number in range(30)]
    pd.DataFrame({"body": texts, **cases}).to_csv(tmp_path / "answers.csv", index=False)

    def report(*more):
        out = tmp_path / "report.html"
        done = hierviz_command("report", tmp_path / "answers.csv", "--out", out, *flags, *more)
        assert done.status == 0, done.stderr
        return out.read_text("utf-8")

    assert texts[0] not in report()
    assert texts[0] in report("--include-cases")
