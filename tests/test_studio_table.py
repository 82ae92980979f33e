"""The page "Your table"."""

import gzip
import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from judges import curve
from playwright.sync_api import expect

import neurode as nd
from neurode.errors import InputError
from neurode.reading import Reading
from neurode.studio.pages.table import files
from neurode.studio.pages.table.question import Question
from neurode.studio.pages.table.run import Run

MARKUP = "<img src=x onerror=alert(1)>${x}`{{ 1 }}"
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector("h1").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def trained(tab):
    tab.click("Train")
    expect(tab.button("Model")).to_be_visible()


def lengthy():
    X, y = curve(20_000, noise=0.1)
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y).to_csv(index=False).encode()


def test_a_file_becomes_a_model_that_is_tried_and_taken_away(studio, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = curve(120, noise=0.02)
    frame = pd.DataFrame({"höhe": y, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}).round(4)
    content = frame.to_csv(index=False, sep=";", decimal=",").encode()
    (tmp_path / "mine.csv").write_bytes(content)
    tab = studio("table")
    expect(tab.shown).to_contain_text("beams.csv has 400 rows")
    tab.upload("mine.csv", content)
    expect(tab.shown).to_contain_text("mine.csv has 120 rows and 4 columns (semicolon")
    tab.select("Target", "höhe")
    tab.shown.get_by_text("More choices").click()
    tab.select("Size limit", "100 weights")
    expect(tab.code).to_contain_text("max_weights=100")
    trained(tab)
    assert tab.number("R²") > 0.9
    assert len(tab.scene("The learning curves")["marks"]) > 2

    name, saved = tab.download("Model")
    (tmp_path / f"page-{name}").write_bytes(saved)
    model, script = nd.load("page-mine.nrd"), {}
    exec(tab.code.text_content(), script)
    np.testing.assert_allclose(model.predict(script["X"]), script["model"].predict(script["X"]), rtol=1e-6)

    tab.slide("a", 0.9)
    tab.until("The answer", "scene.axes[0] === 'a' && scene.marks.at(-1).at[0] > scene.x[1] * 0.6")
    row = {
        each.locator(".name").inner_text(): [float(each.locator(".value").inner_text())]
        for each in tab.shown.locator(".dials .slider").all()
    }
    assert tab.number("höhe") == pytest.approx(model.predict(pd.DataFrame(row))[0], rel=1e-3)

    predictions = pd.read_csv(io.BytesIO(tab.download("Predictions")[1]))
    np.testing.assert_allclose(predictions["prediction"], model.predict(script["X"]), rtol=1e-6)
    assert (predictions["low"] < predictions["high"]).all()
    assert zipfile.ZipFile(io.BytesIO(tab.download("C")[1])).namelist() == ["mine.c", "mine.h"]
    runtime = pytest.importorskip("onnxruntime").InferenceSession(tab.download("ONNX")[1])
    assert runtime.get_outputs()

    with tab.page.expect_download() as download:
        tab.upload("new.csv", b"c,b,a\n0.1,0.2,0.3\n", at=1)
    assert pd.read_csv(download.value.path())["prediction"][0] == pytest.approx(
        model.predict(pd.DataFrame({"a": [0.3], "b": [0.2], "c": [0.1]}))[0]
    )
    expect(tab.shown.get_by_alt_text("Predicted against actual")).to_be_visible()

    tab.upload("broken.xlsx", b"PK\x03\x04" + bytes(100))
    expect(tab.message).to_contain_text("Cannot read broken.xlsx")
    assert tab.download("Model") == (name, saved)


def test_names_and_labels_stay_text(studio):
    x = np.linspace(-1, 1, 60).round(3)
    frame = pd.DataFrame({f"x {MARKUP}": x, "kind": np.resize([MARKUP, "=1+1", "я"], 60)})
    frame[f"y {MARKUP}"] = np.where(x > 0, f"yes {MARKUP}", "</script>")
    tab = studio("table")
    tab.upload("<img src=x>.csv", frame.to_csv(index=False).encode())
    expect(tab.shown.locator(".columns")).to_contain_text(f"x {MARKUP}")
    tab.select("Model", "Perceptron")
    trained(tab)
    tab.slide(f"x {MARKUP}", 0.95)
    tab.select("kind", MARKUP)
    expect(tab.shown.locator(".answer").last).to_contain_text(f"yes {MARKUP}")
    report = tab.download("Report")[1].decode()
    assert "<img src=x" not in report
    assert "neurode-" not in report  # the private folder
    assert not tab.page.locator("img[src=x]").count()
    assert ",=1+1" not in tab.download("Predictions")[1].decode()
    compile(tab.code.text_content(), "script", "exec")


def test_a_series_gets_its_forecast(studio):
    months = pd.date_range("2020-01", periods=48, freq="MS")
    frame = pd.DataFrame({"month": months, "sales": 100 + 10 * np.sin(np.arange(48) * np.pi / 6)})
    tab = studio("table")
    tab.upload("sales.csv", frame.to_csv(index=False).encode())
    expect(tab.shown).to_contain_text("'sales' will be forecast, in the order of 'month'")
    trained(tab)
    forecast = pd.read_csv(io.BytesIO(tab.download("Predictions")[1]))
    assert forecast["month"].tolist()[::11] == ["2024-01-01", "2024-12-01"]
    np.testing.assert_allclose(forecast["prediction"], frame["sales"][:12], atol=1)
    expect(tab.shown.get_by_alt_text("The forecast, and the bands")).to_be_visible()


def test_the_script_of_a_forecast_uses_the_same_rows_and_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    price, unknown = np.random.default_rng(0).normal(size=(2, 72)).round(3)
    frame = pd.DataFrame({"month": pd.date_range("2020-01", periods=72, freq="MS"), "price": price, "rain": unknown})
    frame["sales"] = 100 - 10 * price
    frame.loc[60:, ["rain", "sales"]] = np.nan
    frame[::-1].to_csv("sales.csv", index=False)
    upload = files.Upload("sales.csv", (tmp_path / "sales.csv").read_bytes())
    question, script = replace(Question.about(upload, Reading()), forecasts=True), {}
    exec(question.python(), script)
    table = Run(question, lambda: True).work().forecast.table
    np.testing.assert_allclose(np.c_[script["low"], script["high"]], table[["low", "high"]], rtol=1e-6)
    np.testing.assert_allclose(table["prediction"], 100 - 10 * price[60:], atol=1)


@pytest.mark.parametrize("how", ["button", "connection"])
def test_training_stops_when_told_to_or_when_the_tab_goes(studio, how):
    tab = studio("table")
    tab.upload("long.csv", lengthy())
    expect(tab.shown).to_contain_text("long.csv has 20,000 rows")
    tab.click("Train")
    tab.until("The learning curves", "scene.marks.length")
    if how == "button":
        tab.click("Stop")
    else:  # to the server this is a closed tab, but it comes back to tell
        tab.page.evaluate("socket.io.engine.close()")
    expect(tab.shown).to_contain_text("Stopped after")
    expect(tab.shown).to_contain_text("Training was interrupted")
    expect(tab.button("Model")).to_be_visible()


def test_a_question_that_cannot_be_answered_says_why_and_can_be_put_right(studio):
    tab = studio("table")
    rows = "".join(f"{n % 7},{-999 if n % 5 == 0 else n},2021-03-{n % 28 + 1:02}\n" for n in range(40))
    tab.page.evaluate(DROP, ["odd.csv", f"a,b,when\n{rows}"])
    expect(tab.shown.locator(".remark:visible")).to_contain_text("holds dates or times")
    tab.click("Train")
    expect(tab.message).to_contain_text("“The target is”")
    tab.select("Target", "a")
    tab.shown.get_by_text("How to read it").click()
    tab.shown.get_by_label("Codes for gaps").fill("-999")
    expect(tab.shown.locator(".columns tr", has_text="1 to 39").locator("td").last).to_have_text("8")
    expect(tab.shown.locator(".columns .marked td").first).to_have_text("a")


def test_a_small_upload_may_not_unpack_without_bound(monkeypatch):
    monkeypatch.setattr(files, "MOST_UNPACKED_MEGABYTES", 1)
    monkeypatch.setattr(files, "MAX_CELLS", 1000)
    assert len(files.Upload("a.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 100_000)).read(Reading()).cells) == 100_000
    with pytest.raises(InputError, match=r"Cannot read a\.csv\.gz: it unpacks to over 1 MB"):
        files.Upload("a.csv.gz", gzip.compress(b"1,2\n" * 400_000)).read(Reading())
    with pytest.raises(InputError, match="over 1,000 cells"):
        files.Upload("a.parquet", pd.DataFrame({"a": np.zeros(1001)}).to_parquet()).read(Reading())
