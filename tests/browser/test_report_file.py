from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.files.classes import prediction_table
from tests.support.pdf import sheets_of
from tests.support.predictions import simulated

MARKUP = [
    "</script><script>document.title='ran'</script>",
    "<img src=x onerror=\"document.title='ran'\">",
    "<a href='#'>link</a>",
    "$x^2$ %{y} {{ 7 * 7 }}",
]
WIDE_FONT = "<style>table, .interval { font: 15px monospace }</style>"


def test_the_report_opens_offline_keeps_names_as_text_and_prints(
    hierviz_command, browser, tmp_path
):
    tree = Hierarchy.from_paths((MARKUP[index // 2], name) for index, name in enumerate(MARKUP))
    tree.write(tmp_path / "tree.json")
    files = [tmp_path / f"model {number}.csv" for number in (1, 2)]
    for number, path in enumerate(files, start=1):
        table = prediction_table(simulated(200, hierarchy=tree, overconfidence=number))
        table.assign(site=MARKUP * 50).to_csv(path, index=False)
    out = tmp_path / "report.html"
    made = hierviz_command("report", *files, "--tree", tmp_path / "tree.json", "--out", out)
    assert made.status == 0, made.stderr

    page, requested, problems = browser.new_page(offline=True), [], []
    page.on("request", lambda sent: requested.append(sent.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: problems.append(line.text) if line.type == "error" else None)
    page.goto(out.as_uri(), timeout=90_000)
    charts = page.locator("[data-figure]").count()
    assert charts == page.locator("[data-figure] .cartesianlayer").count() == 18
    assert [url for url in requested if not url.startswith(("data:", "blob:"))] == [out.as_uri()]
    assert problems == []
    assert page.title() == "Which mistakes matter"
    assert page.locator("article img, article a, article script").count() == 0
    for name in MARKUP:
        assert name in [cell.strip() for cell in page.locator("td").all_text_contents()]
        assert name in page.locator("svg text").all_text_contents()

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    wide_font = out.read_text(encoding="utf-8").replace("</head>", f"{WIDE_FONT}</head>", 1)
    page.set_content(wide_font)
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    page.close()
    sheets = sheets_of(tmp_path / "report.pdf")
    assert all("For research" in sheet and len(sheet.split()) > 30 for sheet in sheets)
    assert "How sure the model was" in " ".join(sheets)
