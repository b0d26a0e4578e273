#!/usr/bin/python3
"""Databases that are read-only, another user's, on a network, or oddly named."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import unittest
from typing import Any

from machine import ROOT, MachineTest

IS_ROOT = os.geteuid() == 0
TUNE = "abba tune --budget 0.5s --worker 'python3 worker.py'"
READERS = ["runs", "show", "dispatch", "export 1", "report --output out/report"]
ON_NFS = f"LD_PRELOAD='{os.environ['PRETEND_NFS']}'"


def user(number: int) -> dict[str, Any]:
    return {"user": number, "group": number, "extra_groups": []} if IS_ROOT else {}


OWNER, READER = user(1001), user(1002)


class Databases(MachineTest):
    def setUp(self) -> None:
        super().setUp()
        # Other users may not be able to reach the build.
        for name in "bin", "out", "data":
            (self.folder / name).mkdir()
            (self.folder / name).chmod(0o777)
        self.folder.chmod(0o755)
        shutil.copy(str(shutil.which("abba")), self.folder / "bin")
        for name in "examples/python/worker.py", "sdk/abba_worker.py":
            shutil.copy(ROOT / name, self.folder)
        self.environment["PATH"] = f"{self.folder}/bin:/usr/bin:/bin"
        self.shell(f"{TUNE} --db first.db")
        self.addCleanup((self.folder / "data").chmod, 0o755)

    def give_to_owner(self, name: str = "data/a.db") -> None:
        self.shell(f"abba merge --db '{name}' first.db", **OWNER)

    def check_reading(self, name: str = "data/a.db") -> None:
        before = sorted(os.listdir(self.folder / "data"))
        for command in READERS:
            self.shell(f"abba {command} --db '{name}'", **READER)
        self.shell(f"abba merge --db out/copy.db '{name}'", **READER)
        self.assertIn("tune", self.shell("abba runs --db out/copy.db", **READER))
        self.assertEqual(sorted(os.listdir(self.folder / "data")), before)

    def journal_of(self, name: str) -> str:
        with contextlib.closing(sqlite3.connect(self.folder / name)) as connection:
            return str(connection.execute("PRAGMA journal_mode").fetchone()[0])

    def test_a_read_only_folder_can_be_read(self) -> None:
        name = "data/50% a?b#c.db"
        self.give_to_owner(name)
        (self.folder / name).chmod(0o444)
        (self.folder / "data").chmod(0o555)
        self.check_reading(name)

    def test_a_read_only_file_gets_no_log_even_from_a_writer(self) -> None:
        self.give_to_owner()
        (self.folder / "data/a.db").chmod(0o444)
        self.check_reading()
        self.assertIn("read-only", self.shell("abba merge --db data/a.db first.db", 2, **READER))
        self.assertEqual(os.listdir(self.folder / "data"), ["a.db"])

    @unittest.skipUnless(IS_ROOT, "needs root, to be two users")
    def test_a_reader_does_not_lock_the_owner_out(self) -> None:
        self.give_to_owner()
        self.check_reading()
        self.shell("abba merge --db data/a.db first.db", **OWNER)

    @unittest.skipUnless(IS_ROOT, "needs root, to be two users")
    def test_a_reader_sees_what_is_still_in_the_owners_log(self) -> None:
        self.give_to_owner()
        with contextlib.closing(sqlite3.connect(self.folder / "data/a.db")) as writer:
            writer.execute("UPDATE runs SET host = 'just-written'")
            writer.commit()
            self.check_reading()
            self.assertIn("just-written", self.shell("abba show --json --db data/a.db", **READER))
            self.shell("cp data/a.db data/a.db-wal out")
        self.assertIn("no -shm file", self.shell("abba runs --db out/a.db", 2, **READER))

    def test_a_write_during_a_read_without_locks_is_noticed(self) -> None:
        self.give_to_owner()
        (self.folder / "data/a.db").chmod(0o444)
        # The file's time keeps changing, so sooner or later it does so during a read.
        merge = "while abba merge --db out/$$.db data/a.db; do rm out/$$.db; done"
        reader = self.start(merge, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **READER)
        stamp = 0
        while reader.poll() is None:
            os.utime(self.folder / "data/a.db", (stamp := stamp + 1, stamp))
        self.assertIn("while it was being read", reader.communicate()[1])

    def test_a_network_file_system_gets_no_write_ahead_log(self) -> None:
        self.assertEqual(self.journal_of("first.db"), "wal")
        for name in "first.db", "new.db":
            self.shell(f"{ON_NFS} {TUNE} --db {name}")
            self.assertIn("complete", self.shell(f"{ON_NFS} abba runs --db {name}"))
            self.assertEqual(self.journal_of(name), "delete")
        self.shell("cp first.db data/a.db")
        self.check_reading()

    def test_a_name_is_never_a_uri(self) -> None:
        name = "file:a.db?mode=memory"
        self.shell(f"{TUNE} --db '{name}' && abba merge --db file:b.db '{name}'")
        self.assertIn("tune", self.shell("abba runs --db file:b.db"))
        made = sorted(path.name for path in self.folder.glob("*.db*"))
        self.assertEqual(made, [name, "file:b.db", "first.db"])


if __name__ == "__main__":
    unittest.main()
