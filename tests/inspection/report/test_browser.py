"""The page in Chromium. `open_page` fails on console errors, dialogs and requests."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

from skcq import ClusterPreprocessor, ClusterReport
from tests.inspection.report.models import (
    FixedClusterer,
    make_changes,
    read_embedded_data,
)

VISIBLE_CLUSTERS = "#clusters tbody tr:not([hidden])"
HOSTILE = (
    "</script><img src=x onerror=alert(1)><!--<script> $$x$$ @x {{7*7}} \"'&amp; \\"
)


def wait_for_frame(page):
    page.evaluate(
        "new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))"
    )


def evaluate_model(page, name, expression):
    model = f"Bokeh.documents[0].get_model_by_name('{name}')"
    return page.evaluate(f"(() => {{ const model = {model}; return {expression} }})()")


def get_x_range(page):
    return evaluate_model(page, "plot", "[model.x_range.start, model.x_range.end]")


def count_emphasized_points(page):
    return evaluate_model(
        page, "points", "model.data.alpha.filter(a => a > 0.5).length"
    )


def hover_point(page, data, point):
    """Move the mouse to a point of the map, and return its position in the viewport."""
    x = data["points"]["x"][point]
    y = data["points"]["y"][point]
    left, right, bottom, top, width, height = evaluate_model(
        page,
        "plot",
        "[model.x_range.start, model.x_range.end, model.y_range.start, "
        "model.y_range.end, model.inner_width, model.inner_height]",
    )
    box = page.locator("#map").bounding_box()
    position = (
        box["x"] + box["width"] - width * (right - x) / (right - left),
        box["y"] + height * (top - y) / (top - bottom),
    )
    page.mouse.move(*position)
    page.wait_for_selector("#tooltip")
    return position


def get_selected_names(page):
    return page.locator("#clusters [aria-pressed=true]").all_inner_texts()


def has_horizontal_overflow(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_table_map_and_panel_are_linked(open_page, customer_report, customers):
    data = read_embedded_data(customer_report)
    clusters = data["clusters"]
    page = open_page(customer_report.to_html())
    assert count_emphasized_points(page) == len(customers)

    page.locator(VISIBLE_CLUSTERS).nth(1).click()
    assert page.inner_text("#panel h2") == clusters[1]["name"]
    assert count_emphasized_points(page) == clusters[1]["size"]
    assert page.inner_text(".map-label.selected") == clusters[1]["short_name"]
    assert page.locator("#panel .exemplars li").count() == 3
    assert page.inner_text("#rows-status").startswith(f"{clusters[1]['size']} rows")

    point = clusters[2]["exemplars"][0]
    position = hover_point(page, data, point)
    assert clusters[2]["name"] in page.inner_text("#tooltip")
    assert "customer id" in page.inner_text("#tooltip")
    page.mouse.click(*position)
    page.wait_for_selector("tr[data-cluster='2'] [aria-pressed=true]")
    assert page.inner_text("#panel h2") == clusters[2]["name"]

    start, end = get_x_range(page)
    page.mouse.wheel(0, -300)
    page.wait_for_selector("#tooltip", state="hidden")
    assert np.ptp(get_x_range(page)) < end - start
    page.click("#zoom-reset")
    assert get_x_range(page) == [start, end]


def test_search_sort_and_keyboard(open_page, customer_report, customers):
    clusters = read_embedded_data(customer_report)["clusters"]
    names = [cluster["name"] for cluster in clusters]
    page = open_page(customer_report.to_html())

    page.keyboard.press("/")
    page.keyboard.insert_text(customers["customer id"][17].lower())
    assert page.locator(VISIBLE_CLUSTERS).count() == 1
    assert count_emphasized_points(page) == 1
    assert page.locator("#rows mark").all_inner_texts() == [
        customers["customer id"][17]
    ]
    page.fill("#search", "([no match")
    assert page.inner_text("#search-status").startswith("Found 0 clusters and 0 of")
    page.fill("#search", "")

    for key in ["Tab", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert page.inner_text("[aria-sort=ascending]") == "Rows"
    assert page.locator("#clusters .name").all_inner_texts() == names[::-1]
    page.click("[data-sort-key=name]")
    assert page.locator("#clusters .name").all_inner_texts() == sorted(
        names, key=str.lower
    )
    page.click("[data-sort-key=size]")

    for key in ["Tab", "Enter", "ArrowDown"]:
        page.keyboard.press(key)
    assert get_selected_names(page) == [names[1]]
    page.keyboard.press("End")
    assert page.inner_text("#panel h2") == names[-1]
    page.keyboard.press("Escape")
    assert get_selected_names(page) == []

    start, end = get_x_range(page)
    for key in ["Tab", "+", "ArrowRight"]:
        page.keyboard.press(key)
    new_start, new_end = get_x_range(page)
    assert new_end - new_start < end - start
    assert new_start + new_end > start + end


def test_hostile_strings_stay_text(open_page):
    labels = np.arange(40) % 2
    frame = pd.DataFrame({HOSTILE: np.array([HOSTILE, "<b>other</b>"])[labels]})
    frame["<i>amount</i>"] = labels + np.linspace(0, 0.1, 40)
    model = make_pipeline(ClusterPreprocessor(), FixedClusterer()).fit(frame, labels)
    model[-1].cluster_names_ = {0: HOSTILE}
    model[-1].changes_ = make_changes(("added", (), (0,), 0, 20))
    report = ClusterReport(model, frame, title=HOSTILE)
    page = open_page(report.to_html())
    page.fill("#search", "<img")
    hover_point(page, read_embedded_data(report), 0)
    for selector in [
        "h1",
        "#clusters",
        "#panel",
        "#tooltip",
        "#rows",
        "#columns",
        "#changes",
    ]:
        assert HOSTILE in page.text_content(selector)
    assert page.title() == HOSTILE
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 3


def test_two_reports_in_one_notebook(open_page, customer_report):
    X, _ = make_blobs(50, centers=1, random_state=0)
    single = ClusterReport(FixedClusterer().fit(X, [0] * 50), X, title=HOSTILE)
    frames = customer_report._repr_html_() + single._repr_html_()
    page = open_page(f'<!doctype html><meta charset="utf-8">{frames}', 1000, 1800)
    first, second = (
        frame.content_frame() for frame in page.query_selector_all("iframe")
    )
    first.locator(VISIBLE_CLUSTERS).nth(1).click()
    assert len(get_selected_names(first)) == 1
    assert get_selected_names(second) == []
    assert second.locator(VISIBLE_CLUSTERS).count() == 1
    assert second.text_content("h1") == HOSTILE
    assert count_emphasized_points(second) == 50


def test_500_clusters_on_a_phone(open_page):
    X, labels = make_blobs(2000, centers=500, center_box=(-500, 500), random_state=0)
    report = ClusterReport(FixedClusterer().fit(X, labels), X)
    page = open_page(report.to_html(), 375, 740)
    wait_for_frame(page)
    assert page.locator(VISIBLE_CLUSTERS).count() == 500
    assert 0 < page.locator(".map-label").count() < 20
    assert not has_horizontal_overflow(page)
    page.locator(VISIBLE_CLUSTERS).last.click()
    assert page.inner_text("#panel p").startswith("Cluster 499")
    assert count_emphasized_points(page) == 4


def test_changes_in_a_report_without_rows(open_page):
    X, labels = make_blobs([30, 20, 10], random_state=0)
    changes = make_changes(
        ("matched", (0,), (0,), 28, 30),
        ("split", (4,), (4, 8), 31, 30),
        ("removed", (2,), (), 1200, 0),
    )
    model = FixedClusterer().fit(X, 4 * labels, changes_=changes)
    report = ClusterReport(model, X, include_rows=False)
    page = open_page(report.to_html())
    assert page.locator("#rows, .exemplars").count() == 0
    assert "no individual rows" in page.inner_text("#disclosure")
    hover_point(page, read_embedded_data(report), 1)
    assert "20 rows" in page.inner_text("#tooltip")
    kinds = page.locator("#changes .badge").all_inner_texts()
    assert kinds == ["split", "removed", "matched"]
    assert "1,200" in page.inner_text("#changes")
    page.locator("#changes .cluster-link").nth(1).click()
    assert page.inner_text("#panel p") == "Cluster 8"
