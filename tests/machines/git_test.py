#!/usr/bin/python3
"""Both sides of an unchanged checkout hold the same files, whatever its own settings."""

import json
import re
import shutil
import unittest

from machine import ROOT, MachineTest


class Checkouts(MachineTest):
    def setUp(self) -> None:
        super().setUp()
        self.write(".gitconfig", "[user]\nname = test\nemail = test@example.org\n")
        # The "build" shows the files and fails, so that nothing is timed.
        show = (
            f"tail -v */* >'{self.folder}/seen'; git status --short >>'{self.folder}/seen'; false"
        )
        self.write("repo/abba.json", json.dumps({"build": show, "worker": "true"}))
        self.write("repo/src/a", "plain\n")
        self.write("repo/extra/b.bin", "weights\n")
        self.in_repo("git init -q -b main")

    def in_repo(self, command: str) -> str:
        return self.shell(f"cd repo && {command}")

    def files_of(self, ref: str) -> str:
        said = self.shell(f"cd repo && abba compare {ref} main --device cpu --db ../a.db", status=3)
        self.assertIn("failed to build", said)
        return (self.folder / "seen").read_bytes().decode()

    def check_both_sides(self, a: str = "plain\n", b: str = "weights\n") -> None:
        self.assertEqual(self.in_repo("git status --short"), "")
        for ref in "main", ".":
            self.assertEqual(self.files_of(ref), f"==> extra/b.bin <==\n{b}\n==> src/a <==\n{a}")

    def test_a_sparse_checkout_is_built_whole(self) -> None:
        self.in_repo("git add . && git commit -qm one")
        for kind in "--cone", "--sparse-index", "--no-cone":
            self.in_repo(f"git sparse-checkout set {kind} --skip-checks src abba.json")
            self.assertFalse((self.folder / "repo/extra").exists())
            self.check_both_sides()
        self.in_repo("rm src/a")
        self.assertEqual(self.files_of("."), "==> extra/b.bin <==\nweights\nD  src/a\n")

    @unittest.skipUnless(shutil.which("git-lfs"), "needs git-lfs")
    def test_lfs_that_only_the_repository_has(self) -> None:
        self.in_repo("git lfs install --local && git lfs track '*.bin'")
        self.in_repo("git add . && git commit -qm one")
        self.assertIn("git-lfs", self.in_repo("git show main:extra/b.bin"))
        self.check_both_sides()

    def test_a_filter_with_a_key_in_the_repository_also_renews_an_earlier_build(self) -> None:
        self.write("repo/extra/b.bin", "WEIGHTS\n")
        self.in_repo("git add . && git commit -qm one")
        self.check_both_sides(b="WEIGHTS\n")
        self.write("repo/.git/key", "a-z")
        self.write("repo/.git/info/attributes", "*.bin filter=case\n")
        key = '$(cat "$(git rev-parse --git-dir)/key")'
        self.in_repo(f"git config filter.case.smudge 'tr A-Z {key}'")
        self.in_repo(f"git config filter.case.clean 'tr {key} A-Z'")
        self.in_repo("git config filter.case.required true && rm extra/b.bin && git checkout -q .")
        self.check_both_sides()

    def test_line_endings(self) -> None:
        self.in_repo("git add . && git commit -qm one && git config core.autocrlf true")
        self.in_repo("rm */* && git checkout -q .")
        self.check_both_sides("plain\r\n", "weights\r\n")

    def test_the_systemd_example_follows_a_tag_that_moves(self) -> None:
        self.in_repo("git add . && git commit -qm one && git tag stable && git clone -q . ../night")
        self.in_repo("git commit -qm two --allow-empty && git tag -f stable")
        unit = (ROOT / "examples/nightly/abba-nightly.service").read_text()
        for command in re.findall("^ExecStartPre=(.*)", unit, re.M):
            self.shell(f"cd night && {command}")
        state = "git rev-parse HEAD stable"
        self.assertEqual(self.shell(f"cd night && {state}"), self.in_repo(state))


if __name__ == "__main__":
    unittest.main()
