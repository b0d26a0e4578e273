#!/usr/bin/python3
"""Reads the dashboard in headless Chromium. Usage: browser_test.py BUILD_FOLDER [TEST...]"""

import contextlib
import functools
import http.server
import importlib.util
import json
import shutil
import sqlite3
import sys
import tempfile
import threading
import unittest
from pathlib import Path

from sample_labs import LOG, MARKUP, OTHER_DEVICE, fill_bisected, fill_busy, fill_unfinished
from simulated_lab import Lab, commit_of, engine, variant

SKIPPED = 77
if not (shutil.which("chromedriver") and importlib.util.find_spec("selenium")):
    print("Skipped: this needs chromium, chromium-driver and python3-selenium.")
    sys.exit(SKIPPED)

from chromium import Page  # noqa: E402

BUILD = Path(sys.argv.pop(1)).resolve()
TABS = ["Overview", "History", "Runs", "Dispatch table"]
BROKEN = r"undefined|\bnull\b|NaN|\[object|No such|could not be drawn"


def commits(first: int, last: int) -> str:
    return f"{commit_of(first)[:7]}..{commit_of(last)[:7]}"


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class Dashboard(unittest.TestCase):
    scratch: Path
    page: Page
    busy: Lab
    runs: dict[str, int]
    index: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.scratch = Path(tempfile.mkdtemp(prefix="abba-dashboard-")).resolve()
        cls.addClassCleanup(shutil.rmtree, cls.scratch)
        cls.busy = Lab(BUILD, cls.scratch / "a busy lab #1")
        cls.runs = fill_busy(cls.busy)
        cls.index = cls.busy.report()
        cls.page = Page()
        cls.addClassCleanup(cls.page.browser.quit)

    def setUp(self) -> None:
        self.origin = self.scratch.as_uri()
        self.page.browser.get("data:,")
        self.page.take_requests()

    def tearDown(self) -> None:
        self.assertEqual(self.page.take_console(), [])
        requests = [url for url in self.page.take_requests() if not url.startswith("data:")]
        self.assertTrue(requests)
        self.assertEqual([url for url in requests if not url.startswith(f"{self.origin}/")], [])

    def open_run(self, name: str) -> None:
        self.page.open(f"{self.index}#/run/{self.runs[name]}")

    def row(self, selector: str, *words: str) -> str:
        rows = self.page.rows(selector)
        found = [row for row in rows if all(word in row for word in words)]
        self.assertTrue(found, f"no row with {words} in {rows}")
        return found[0]

    def crawl(self, index: str) -> set[str]:
        """Opens every page that links lead to, and returns their paths."""
        paths = ["overview"]
        for path in paths:
            self.page.open(f"{index}#/{path}")
            self.assertNotRegex(self.page.text(), BROKEN, path)
            self.assertEqual(self.page.texts("b"), [], path)
            for href in self.page.evaluate("[...document.links].map((a) => a.href)"):
                self.assertTrue(href.startswith(f"{index}#/"), href)
                target = href.removeprefix(f"{index}#/").partition("?")[0]
                if target not in paths:
                    paths.append(target)
        return set(paths)

    def test_links_lead_to_every_view_and_run(self) -> None:
        runs = {f"run/{run['id']}" for run in self.busy.abba("runs")["runs"]}
        self.assertEqual(self.crawl(self.index), {"overview", "history", "runs", "dispatch"} | runs)

    def test_a_bisection_and_the_history_of_a_command(self) -> None:
        lab = Lab(BUILD, self.scratch / "a command")
        run, culprit = fill_bisected(lab)
        index = lab.report()
        self.assertIn(f"run/{run}", self.crawl(index))
        self.page.open(f"{index}#/overview")
        self.row("#attention", "bisected", culprit[:7], MARKUP)
        self.page.open(f"{index}#/run/{run}")
        self.row("#commits", culprit[:7], "as bad")
        self.row("#checks", culprit[:7], "culprit", "0.909×")
        self.page.open(f"{index}#/history")
        self.assertEqual(len(self.page.texts("canvas")), 2)
        self.assertNotRegex(self.page.text(), "batch|context")

    def test_a_commands_figures_have_their_own_units(self) -> None:
        lab = Lab(BUILD, self.scratch / "units")
        result = {"completed": 1, "request_throughput": 2.5, "mean_ttft_ms": 1500.5}
        (lab.folder / "1.json").write_text(json.dumps(result))
        (lab.folder / "space.json").write_text(
            json.dumps({"parameters": {"n": [1]}, "command": "cat {n}.json"})
        )
        sides = ["--command-a", "cat 1.json", "--command-b", "cat ./1.json"]
        lab.abba("compare", *sides, "--min-replicates", "4")
        lab.abba("import", "1.json")
        lab.abba("tune", "--space", "space.json", "--bits", "ignore")
        lab.abba("tune", "--space", "space.json", "--bits", "ignore", "--weight", "mean_ttft_ms")
        index = lab.report()
        for path in self.crawl(index):
            self.page.open(f"{index}#/{path}")
            self.assertNotRegex(self.page.text(), r"batch 1|context 512|400\.0 ms", path)
        for path in ["overview", "runs", "run/1", "run/2"]:
            self.page.open(f"{index}#/{path}")
            self.row("main", "request_throughput", "2.5 requests/s")
            self.row("main", "mean_ttft_ms", "1500.5 ms")

    def test_the_overview_puts_what_needs_attention_first(self) -> None:
        self.page.open(self.index)
        self.assertEqual(self.page.texts("h2")[0], "Needs attention")
        self.assertIn("regression", self.page.rows("#attention")[0])
        for kind in ["regression", "changed bits", "failed", "changed choice"]:
            self.assertIn(kind, self.page.text("#attention .tally"))
        self.row("#attention", "regression", "small, batch 4", "last night", commits(2, 3))
        # 10 ms for a token and 4 MB, at 1 GB/s.
        self.row("section:last-of-type", "small, batch 1", "100.0", "40.0%", "slower", "0.900×")
        self.row("section:last-of-type", "small, batch 1", "over default")
        self.row("#attention", "regression", "B is slower", "batch 1", "batch 4")
        self.page.follow("run", "#attention")
        self.assertIn("Comparison", self.page.text("h1"))

    def test_the_history_tells_a_driver_from_code(self) -> None:
        self.page.open(self.index)
        self.page.follow("small, batch 1", "section:last-of-type")
        self.row("main", "driver 570 → 580", "not code", commits(1, 2))
        self.row("main", "slower", "paired", commits(2, 3))
        (loss,) = self.page.points("figure")["bad"]
        self.assertEqual(loss["x"], 2)
        self.assertTrue(0.89 < loss["low"] < loss["y"] < loss["high"] < 0.91, loss)

    def test_the_history_marks_a_lasting_shift(self) -> None:
        self.page.open(f"{self.index}#/history")
        self.page.pick("device", OTHER_DEVICE)
        self.row("main", "shift", "−9.1%", "changed with it: code", commits(5, 6))
        self.assertEqual(len(self.page.rows("main")), 1)

    def test_a_tune_shows_what_abba_show_does(self) -> None:
        self.open_run("tune 1")
        trials = self.busy.abba("show", str(self.runs["tune 1"]))["trials"]
        for trial in (trial for trial in trials if trial["site"] == "gemv"):
            speedup = f"{trial['speedup']['estimate']:.3f}×" if trial["speedup"] else ""
            status = trial["status"].replace("-", " ")
            self.row("#site-gemv", f"{trial['variant']}\t", status, speedup)
        self.row("#site-gemv", "scalar", "≠ differ")
        self.assertIn(MARKUP, self.page.texts("#site-gemv td.name"))
        # The plot states all of them against the chosen plan, of 9 ms.
        plotted = [p["x"] for points in self.page.points("#site-gemv").values() for p in points]
        for speedup, milliseconds in zip(sorted(plotted), [11, 10.5, 10, 9, 8], strict=True):
            self.assertAlmostEqual(speedup, 9 / milliseconds, delta=0.002)

    def test_a_tune_shows_misleading_proxies(self) -> None:
        self.open_run("tune 1")
        misleading = self.page.points("#proxies")["more occupancy, yet slower"]
        self.assertIn("chunked-for-occupancy", [point["name"] for point in misleading])
        ranks = self.page.points("#proxies figure:last-child")["chunked-for-occupancy"]
        self.assertEqual([end["y"] for end in ranks], [0, 4])
        steps = [(bar["y"], round(bar["x"], 5)) for bar in self.page.points("#step")["measured"]]
        self.assertEqual(steps, [("gemv", 7e-3), ("norm", 2e-3)])

    def test_raw_samples_are_the_databases_in_order(self) -> None:
        self.open_run("tune 1")
        self.page.follow("×", "#site-gemv")
        comparison = self.page.element("#pick-samples").get_attribute("value")
        self.assertIn(f"samples={comparison}", self.page.browser.current_url)
        drawn = [point for points in self.page.points("#samples").values() for point in points]
        database = sqlite3.connect(self.busy.folder / "abba.db")
        self.addCleanup(database.close)
        stored = database.execute(
            "SELECT upper(arm), seconds FROM raw_samples WHERE comparison_id = ? "
            "ORDER BY replicate_id, block, position",
            [comparison],
        )
        for point, (arm, seconds) in zip(sorted(drawn, key=lambda p: p["x"]), stored, strict=True):
            self.assertEqual(point["arm"], arm)
            self.assertAlmostEqual(point["y"] / seconds, 1, delta=1e-5)

    def test_a_comparison_names_the_kernels_that_changed(self) -> None:
        self.open_run("compare")
        for cell in ["batch 1", "batch 4"]:
            self.row("#cells", cell, "slower", "0.833×", "≠ differ")
        self.row("#kernels", "gemv", "code", "7.000 ms → 8.800 ms")
        self.page.pick("cell", "batch 4, context 512")
        self.assertEqual(len(self.page.rows("#cells")), 1)

    def test_the_dispatch_table_links_to_its_evidence(self) -> None:
        self.page.open(self.index)
        self.page.follow("Dispatch table")
        self.page.pick("model", "small")
        self.row("#changes", "batch 1", "gemv", "pipelined → full", f"run {self.runs['tune 2']}")
        self.page.follow("run", "#entries")
        evidence = f"#/run/{self.runs['tune 3']}?model=small&at=site-gemv"
        self.assertIn(evidence, self.page.browser.current_url)
        self.row("#site-gemv", "full", "chosen")

    def test_the_tables_of_earlier_commits_are_offered(self) -> None:
        self.page.open(f"{self.index}#/dispatch?model=small")
        self.page.pick("commit", f"{commit_of(2)[:7]}: 2 cells")
        self.assertIn(f"--commit {commit_of(2)[:7]}", self.page.text(".facts"))
        self.row("#entries", "gemv", "pipelined", f"run {self.runs['tune 2']}")

    def test_a_close_race_and_a_winner_without_a_profile_stay_in_view(self) -> None:
        lab = Lab(BUILD, self.scratch / "unprofiled")
        gemv = [variant("first", 8), variant("winner", 7.8), variant("hopeless", 40)]
        lab.abba("tune", "--worker", lab.worker(engine({"gemv": gemv})))
        with contextlib.closing(sqlite3.connect(lab.folder / "abba.db")) as database, database:
            database.execute("DELETE FROM profiles")
        self.page.open(f"{lab.report()}#/run/1")
        self.assertIn("not profiled as a whole", self.page.text("#step"))
        canvas = self.page.element("#site-gemv canvas")
        least = self.page.evaluate("Chart.getChart(arguments[0]).scales.x.min", canvas)
        self.assertGreater(least, 0.95)

    def test_filters_narrow_every_view_and_can_be_shared(self) -> None:
        self.page.open(self.index)
        self.page.pick("model", "small")
        self.page.pick("cell", "batch 4, context 512")
        for tab in TABS:
            self.page.follow(tab, "nav")
            self.assertIn("batch 4", self.page.text(), tab)
            self.assertNotIn("batch 1,", self.page.text(), tab)
            self.assertNotIn(MARKUP, self.page.text(), tab)

        self.page.open(self.index + "#/overview")
        self.page.pick("device", OTHER_DEVICE)
        self.page.pick("model", MARKUP)
        shown = self.page.text()
        self.assertIn(f"{MARKUP}, batch 1", shown)
        self.assertNotIn("small", shown)
        self.page.browser.refresh()
        self.page.settle()
        self.assertEqual(self.page.text(), shown)

    def test_a_stale_or_mistyped_link_says_so(self) -> None:
        for address, words in [
            ("run/9999", "This report has no run 9999"),
            ("constructor", "No such page"),
            ("history?model=%&last=x", "No tunes match these filters"),
        ]:
            self.page.open(f"{self.index}#/{address}")
            self.assertIn(words, self.page.text())
        self.page.follow("Clear them")
        self.assertIn("small", self.page.text())

    def test_an_import_lists_its_figures(self) -> None:
        self.open_run("import")
        self.row("#figures", MARKUP, "2.5 us")

    def test_a_cell_whose_worker_never_started_has_its_name_and_log(self) -> None:
        self.page.open(self.index)
        self.page.pick("model", "large")
        self.row("#attention", "failed", "large, batch 1")
        self.assertIn(LOG, self.page.element("#attention").get_attribute("textContent"))

    def test_the_theme_follows_the_system_until_one_is_picked(self) -> None:
        def prefer(scheme: str) -> int:
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            self.page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
            self.page.browser.refresh()
            self.page.settle()
            return self.page.evaluate("parseInt(getComputedStyle(document.body).color.slice(4))")

        self.page.open(self.index)
        light_ink, dark_ink = prefer("dark"), prefer("light")
        self.assertGreater(light_ink, dark_ink + 128)
        self.page.click(self.page.element("#theme"))
        self.assertEqual(prefer("light"), light_ink)

    def test_it_opens_from_a_web_server(self) -> None:
        handler = functools.partial(QuietFiles, directory=str(self.busy.folder))
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                self.origin = f"http://127.0.0.1:{server.server_port}/abba-report"
                self.page.open(f"{self.origin}/#/run/{self.runs['tune 1']}")
            finally:
                server.shutdown()
        self.row("#site-gemv", MARKUP)

    def test_an_empty_database_says_what_to_run(self) -> None:
        lab = Lab(BUILD, self.scratch / "empty")
        (lab.folder / "abba.db").touch()
        self.page.open(lab.report())
        for tab in TABS:
            self.page.follow(tab, "nav")
            self.assertIn("abba tune", self.page.text(), tab)

    def test_a_real_tune_on_the_cpu(self) -> None:
        lab = Lab(BUILD, self.scratch / "cpu")
        tune = lab.abba("tune", "--device", "cpu", "--site", "ffn_down", "--max-variants", "1")
        index = lab.report()
        self.assertIn("run/1", self.crawl(index))
        self.page.open(f"{index}#/run/1")
        self.assertIn(f"{tune['tokens_per_second']:.1f}", self.page.text(".tiles"))
        self.assertIn("No occupancy was recorded", self.page.text("#proxies"))
        self.assertEqual(set(self.page.points("#step")), {"floor", "measured"})

    def test_unfinished_runs_show_what_they_measured(self) -> None:
        lab = Lab(BUILD, self.scratch / "unfinished")
        fill_unfinished(lab)
        index = lab.report()
        self.assertLessEqual({"run/1", "run/2"}, self.crawl(index))
        self.page.open(index)
        self.row("#attention", "failed", "run 2")
        self.row("#attention", "interrupted", "run 1")
        self.page.follow("run 1")
        self.assertIn("abba tune --resume 1", self.page.text(".banner"))
        self.assertTrue(self.page.points("#samples"))


if __name__ == "__main__":
    unittest.main()
