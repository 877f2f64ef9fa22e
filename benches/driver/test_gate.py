"""The gate fails when it should, and only then."""

import io
import math
import os
import tempfile
import unittest
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from .gate import NOT_RUN, Gate

RECORD = "Rust release: 1.95.0\ncall: 100\nflash: least: 0.5\n"
SAME = {"call": 100, "flash: least": 0.5}


class GateTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.record, self.reason = Path(folder.name, "record"), Path(folder.name, "reason")
        self.record.write_text(RECORD)

    def status(self, figures: dict[str, float], rust: str = "1.95.0", record: bool = False) -> int:
        gate, self.output = Gate(rust, record), io.StringIO()
        with (redirect_stdout(self.output), redirect_stderr(self.output),
              patch.dict(os.environ, MEMCX_NOT_RUN_FILE=str(self.reason))):
            gate.judge(self.record, figures)
            return gate.finish()

    def test_three_percent_more_passes_and_so_does_less(self) -> None:
        self.assertEqual(self.status({"call": 103, "flash: least": 0.1}), 0)

    def test_a_greater_rise_fails(self) -> None:
        self.assertEqual(self.status(SAME | {"call": 103.1}), 1)
        self.assertIn("FAILED call: 103.1 is 3.1% above the recorded 100", self.output.getvalue())

    def test_a_figure_that_either_side_lacks_fails(self) -> None:
        for rust in "1.95.0", "1.96.0":
            self.assertEqual(self.status({"call": 100}, rust), 1)
            self.assertEqual(self.status(SAME | {"new": 1}, rust), 1)

    def test_another_release_is_compared_and_not_judged(self) -> None:
        self.assertEqual(self.status(SAME | {"call": 200}, "1.96.0"), NOT_RUN)
        self.assertIn("+100.0%", self.output.getvalue())
        self.assertIn("recorded with Rust 1.95.0", self.reason.read_text())

    def test_recording_replaces_the_figures_and_the_release(self) -> None:
        self.assertEqual(self.status({"other": 2 / 3}, "1.96.0", record=True), 0)
        self.assertEqual(self.status({"other": 2 / 3}, "1.96.0"), 0)
        self.assertEqual(self.status({"other": 0.7}, "1.96.0"), 1)

    def test_a_record_may_be_saved_on_windows(self) -> None:
        self.record.write_bytes(RECORD.replace("\n", " \r\n\r\n").encode("utf-8-sig"))
        self.assertEqual(self.status(SAME), 0)
        self.assertEqual(self.status(SAME | {"call": 104}), 1)

    def test_a_damaged_or_missing_record_stops_the_run(self) -> None:
        lines = ("call: 200", "no colon", "new: many", "new: nan", "new: inf", "new: 0")
        for text in "call: 100\n", *(RECORD + line for line in lines):
            self.record.write_text(text)
            self.assertRaises(SystemExit, self.status, SAME)
        self.record.unlink()
        self.assertRaises(SystemExit, self.status, SAME)

    def test_a_figure_that_was_not_taken_stops_the_run(self) -> None:
        for figures in {}, SAME | {"call": math.nan}, SAME | {"call": 0}:
            for record in False, True:
                self.assertRaises(SystemExit, self.status, figures, record=record)
