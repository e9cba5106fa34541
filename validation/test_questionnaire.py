"""Ordinal correlations, centralities and the comparison of groups, on real questionnaires and beside qgraph."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

import hdglasso as hg
from hdglasso.cli import main
from hdglasso.r_compat import cor_auto
from tests import latent
from tests.audit import dense

QGRAPHS = {"penalize_diagonal": False, "n_lambdas": 100, "lambda_min_ratio": 0.01}
A4_TEXT_WIDTH = 672  # pixels, within the margins
DATA = "data(bfi, package = 'psych'); data(spi, package = 'psychTools'); "


@pytest.fixture(scope="module")
def bfi(session):
    values, names = session.run(DATA + "list(bfi, names(bfi))")
    return pd.DataFrame(values, columns=names)


@pytest.mark.parametrize(
    ("table", "missing"), [("bfi[1:27]", "pairwise"), ("bfi[1:25]", "listwise"), ("spi[11:145]", "pairwise")]
)
def test_cor_auto(session, table, missing):
    values, theirs = session.run(
        DATA + f"list({table}, qgraph::cor_auto({table}, missing = how, verbose = FALSE))", how=missing
    )
    assert_allclose(cor_auto(values, missing=missing), theirs, atol=1e-6)


@pytest.mark.parametrize("detect", [True, False])
@pytest.mark.parametrize("n_ordinal", [0, 1, 3, 4])
def test_the_skeptic_on_continuous_mixed_and_ordinal_tables(session, frame, n_ordinal, detect):
    table = np.exp(frame.to_numpy()[:, :4] / 2)
    table[:, :n_ordinal] = np.digitize(table[:, :n_ordinal], [0.7, 1, 1.5])
    code = "qgraph::cor_auto(as.data.frame(x), detectOrdinal = detect, npn.SKEPTIC = TRUE, verbose = FALSE)"
    theirs = session.run(code, x=table, detect=detect)
    is_mixed = detect and 0 < n_ordinal < 4  # lavaan's polyserial correlations are inexact: fault Q2
    assert_allclose(cor_auto(table, detectOrdinal=detect, npn_SKEPTIC=True), theirs, atol=0.006 if is_mixed else 1e-6)


def test_polyserial_correlations_equal_lavaans_or_are_likelier(session, bfi):
    ours, theirs = (
        cor_auto(bfi)["age"].to_numpy()[:27],
        session.run(DATA + "qgraph::cor_auto(bfi, verbose = FALSE)")[27, :27],
    )
    assert (np.abs(ours - theirs) < 1e-6).sum() > 10
    for j in np.flatnonzero(np.abs(ours - theirs) > 1e-6):
        likelihood = latent.log_likelihood(bfi.iloc[:, j].to_numpy(), bfi["age"].to_numpy(), False)
        assert likelihood(ours[j]) > likelihood(theirs[j])


def test_the_nearest_correlations(session, bfi):
    theirs = session.run(DATA + "qgraph::cor_auto(na.omit(bfi[1:25])[1:30, ], forcePD = TRUE, verbose = FALSE)")
    assert_allclose(cor_auto(bfi.iloc[:, :25].dropna()[:30], forcePD=True, verbose=False), theirs, atol=1e-4)


@pytest.mark.parametrize("table", ["bfi[1:25]", "spi[11:145]"])
def test_centralities(session, table):
    path = hg.glasso_path(session.run(DATA + table), transform="polychoric", missing="pairwise", **QGRAPHS)
    best = hg.select(path, "ebic").best
    theirs = session.run(
        "qgraph::centrality_auto(w)$node.centrality[c('Strength', 'ExpectedInfluence', 'Closeness', 'Betweenness')]",
        w=dense(best.weights),
    )
    assert_allclose(best.nodes(["strength", "expected_influence", "closeness", "betweenness"]), theirs, atol=1e-10)


def test_the_network_is_qgraphs(session, bfi):
    path = hg.glasso_path(bfi.iloc[:, :25], transform="polychoric", missing="pairwise", **QGRAPHS)
    theirs = session.run(DATA + "qgraph::EBICglasso(qgraph::cor_auto(bfi[1:25], verbose = FALSE), n)", n=path.n_samples)
    assert_allclose(dense(hg.select(path, "ebic").best.weights), theirs, atol=1e-4)


def test_men_and_women(session, bfi):
    """NetworkComparisonTest's two statistics are those of qgraph's networks, at glasso's loose default threshold."""
    code = """x <- na.omit(bfi[1:26])
    fit <- function(part) qgraph::EBICglasso(cor(part), nrow(part), threshold = FALSE, thr = thr)
    w <- lapply(split(x[1:25], x$gender), fit)
    c(max(abs(w[[1]] - w[[2]])), abs(sum(abs(w[[1]])) - sum(abs(w[[2]]))) / 2)"""
    assert_allclose(session.run(DATA + code, thr=1e-4), [0.099368, 0.860232], atol=1e-6)
    path = hg.glasso_path(bfi.iloc[:, :25], missing="complete", tol=1e-9, **QGRAPHS)
    test = hg.compare_networks(path, bfi["gender"], "ebic", n_permutations=1)
    assert_allclose([test.structure, test.strength], session.run(DATA + code, thr=1e-10), atol=1e-6)


@pytest.mark.parametrize("saving", ["save(x, note, file = file)", "save(x, file = file, compress = 'xz', version = 2)"])
def test_ordered_factors_in_an_rda_file(session, bfi, tmp_path, saving):
    code = """x <- bfi[c(1:5, 26)]; note <- "no table"
    x$A1 <- ordered(x$A1, labels = c("never", "b", "a", "z", "y", "always")); x$A2 <- ordered(x$A2)
    x$gender <- factor(x$gender, labels = c("m", "f"))
    """
    session.run(DATA + code + saving, file=str(tmp_path / "x.RData"))
    options = ["--transform", "polychoric", "--missing", "pairwise", "--compare", "gender", "--permutations", "2"]
    assert main(["fit", str(tmp_path / "x.RData"), "--out", str(tmp_path / "out"), *options]) == 0
    best = hg.select(hg.glasso_path(bfi.iloc[:, :5], transform="polychoric", missing="pairwise")).best
    assert_allclose(pd.read_csv(tmp_path / "out/weights.csv", index_col=0), dense(best.weights), atol=1e-12)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_report_in_a_browser(frame, tmp_path):
    labels = [
        "<script>alert(1)</script>",
        "</svg><img src=x onerror=alert(2)>",
        "{{ 7*7 }}",
        "a&amp;b",
        "$x^$",
        "遺伝子",
        *"gh",
    ]
    groups = ['"><i>one', "]]>--><u>two"]
    frame.set_axis(labels, axis=1).assign(**{"<b>arm": groups * 100}).to_csv(file := tmp_path / "a&b.csv", index=False)
    options = "--bootstrap 10 --case-dropping 10 --permutations 5 --compare <b>arm --node-groups <s>set=g,h --report"
    assert main(["fit", str(file), "--out", str(tmp_path / "out"), *options.split()]) == 0
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, events = browser.new_page(), []
        for kind in ("request", "dialog", "console", "pageerror"):
            page.on(kind, lambda event: events.append(event))
        page.goto((tmp_path / "out/report.html").as_uri())
        assert len(events) == 1 and page.locator("script, img, b, i, u, s").count() == 0
        assert page.locator("#variables-table td:first-child").all_inner_texts() == labels
        assert {"$x^$", "a&amp;b", "<s>set", "遺伝子"} <= set(page.locator("#network text").all_text_contents())
        assert set(labels) <= set(page.locator("#centrality text").all_text_contents())
        assert all(group in page.text_content("#comparison") for group in groups)
        assert "groups of <b>arm" in page.inner_text("#methods") and page.title() == "Network analysis of a&b.csv"
        boxes = [figure.bounding_box() for figure in page.locator("figure > svg").all()]
        assert len(boxes) == 9 and all(box["height"] > 200 and box["x"] + box["width"] <= 1280 for box in boxes)


def test_the_report_prints_whole(tmp_path):
    data = pd.DataFrame(hg.simulate(300, 35, "band", seed=0).data).add_prefix("a_rather_long_name_of_an_item_")
    ranks = {f"rank_{k}": dict.fromkeys(data, "Sphingobacteriaceae_unclassified") for k in range(7)}
    analyses = {"bootstrap": 10, "compare": ["first_group", "second_group"] * 150, "n_permutations": 5}
    study = hg.run_study(hg.find_graph(data), attributes=ranks, seed=0, **analyses)
    study.report(tmp_path / "report.html")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": A4_TEXT_WIDTH, "height": 1000})
        page.goto((tmp_path / "report.html").as_uri())
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT_WIDTH
        assert page.locator(".rows").evaluate_all("all => all.every(each => each.scrollHeight <= each.clientHeight)")
        assert page.locator("#bootstrap_edges-table tbody tr:visible").count() == len(study.bootstrap.edges())
        headers = set(page.locator("#nodes-table th").all_inner_texts())
        assert headers == {name.replace("_", " ") for name in study.tables["nodes"]}
