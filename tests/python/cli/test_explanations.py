"""--explain, --html in headless Chromium, and --dot in Graphviz."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from command import BLOCK, SWIN, report, run
from playwright.sync_api import expect, sync_playwright

# Each would be markup, an escape or a placeholder if it were not kept as text.
NAMES = [
    "</script><b id=bold>x</b>",
    '<img src=x onerror="document.title=1">',
    'a"] -> b \\N &lt; <!-- größe',
    "__proto__",
    "{{data}}",
]


@pytest.fixture
def odd_model(tmp_path):
    x, there, back, opaque, last = (json.dumps(name, ensure_ascii=False) for name in NAMES)
    path = tmp_path / "<i>.tg"
    path.write_text(f"""
        input {x}: f32[4, 8]
        {there} = permute({x}, dims=[1, 0])
        {back} = permute({there}, dims=[1, 0])
        {opaque}: f32[4, 8] = {opaque}({back}, text={x})
        {last} = permute({opaque}, dims=[1, 0])
        output {last}""")
    return path


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "these tests need Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a model's page, which must raise no error and load nothing else."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(model):
        facts = report(model, "--html", tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page, facts

    yield open_page
    page.close()
    assert errors == []
    assert len(requests) == 1


def drawn_texts(dot):
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert svg.stderr == ""
    return [text.text for text in ElementTree.fromstring(svg.stdout).findall(".//{*}text")]


def test_explain_prints_what_the_report_has():
    facts = report(SWIN)
    dearest, removed, left, rules = run(SWIN, "--explain", "--quiet").stdout.split("\n\n")
    shares = [int(line.partition("%")[0]) for line in dearest.splitlines()[1:]]
    assert shares == sorted(shares, reverse=True)
    assert 90 < sum(shares) < 105
    assert {line.split()[1] for line in rules.splitlines()[1:]} == facts["applied"].keys()
    for printed, key, why in [(removed, "removed", "rules"), (left, "remaining", "reason")]:
        nodes = facts[key]
        assert nodes
        assert all(node[why] for node in nodes)
        assert [line.split()[1] for line in printed.splitlines()[1:]] == [n["name"] for n in nodes]
        assert [n["bytes"] for n in nodes] == sorted((n["bytes"] for n in nodes), reverse=True)


def test_the_page_shows_costs_and_marks_changes(show):
    page, _ = show(BLOCK)
    expect(page.locator("#outcome")).to_contain_text("The cost on portable fell by")
    expect(page.locator("#operators tbody tr").first).to_contain_text("permute2 → 0")
    expect(page.locator(".line.removed .name")).to_have_text(["planes", "pixels"])


def test_an_explanation_leads_to_its_node(show):
    page, facts = show(SWIN)
    for table in ["removed", "remaining"]:
        page.locator(f"#{table} .link").first.click()
        name = facts[table][0]["name"]
        expect(
            page.locator(".line.selected .name").get_by_text(name, exact=True).first
        ).to_be_in_viewport()
        expect(page.locator("#details")).to_contain_text("Overhead ")


def test_the_page_stays_small_and_searchable_for_a_large_model(show, tmp_path):
    blocks = [
        f"p{i} = permute(x{i}, dims=[1, 0]); q{i} = permute(p{i}, dims=[1, 0]); "
        f"r{i}: f32[4, 8] = f(q{i}); "
        + "".join(f"g(r{i}, n={n}) effect; " for n in range(8))
        + f"x{i + 1}: f32[4, 8] = f(r{i}, x{i})"
        for i in range(800)
    ]
    model = tmp_path / "large.tg"
    model.write_text("\n".join(["input x0: f32[4, 8]", *blocks, "output x800"]))
    page, _ = show(model)
    assert page.locator("*").count() < 3000

    page.locator(".folded").first.click()
    expect(page.locator(".line").get_by_text("r0, n=4")).to_have_count(2)
    page.fill("#query", "P799")
    page.press("#query", "Enter")
    expect(page.locator(".line.selected .name")).to_have_text("p799")
    expect(page.locator(".line.selected")).to_be_in_viewport()
    page.click("#next-change")
    expect(page.locator(".line.selected .name")).to_have_text("p0")
    page.uncheck("#fold")
    expect(page.locator(".folded")).to_have_count(0)
    page.locator("#removed .link").last.scroll_into_view_if_needed()
    expect(page.locator("#removed .link")).to_have_count(400)


def test_names_stay_text_in_the_page(show, odd_model):
    page, _ = show(odd_model)
    assert page.title() == "<i>.tg"
    assert set(page.locator(".line .name").all_text_contents()) == {"", *NAMES}
    assert sorted(page.locator("#removed .link").all_text_contents()) == NAMES[1:3]
    expect(page.locator("#operators")).to_contain_text("__proto__")
    expect(page.locator("img, i, #bold")).to_have_count(0)


def test_names_stay_text_in_graphviz(odd_model):
    texts = drawn_texts(run(odd_model, "--dot", "-", "--no-optimize").stdout)
    assert [text.rpartition(" = ")[0] for text in texts if " = " in text] == NAMES


def test_dot_draws_the_result_and_the_egraph():
    result = " ".join(drawn_texts(run(BLOCK, "--dot", "-").stdout))
    assert "hardswish" in result
    assert "permute" not in result
    egraph = drawn_texts(run(BLOCK, "--dot-egraph", "-").stdout)
    assert sum("hardswish" in text for text in egraph) == 2
