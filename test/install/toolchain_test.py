"""The oldest toolchain compiles the command, older ones are refused, and the recipes keep up."""

import json
import re
import shlex
import unittest
from pathlib import Path

from harness import BUILD, ToolCase

SOURCE = Path(__file__).resolve().parents[2]
INSTALL = SOURCE / "src/install"


class Toolchains(ToolCase):
    def oldest(self, part):
        result = self.run_here(SOURCE / "test/install/fetch-toolchain", part)
        if result.returncode:
            self.skipTest(result.stderr)
        return Path(result.stdout.strip())

    def refusal(self, **variables):
        self.env.update(variables)
        result = self.run_here("meson", "setup", "build", SOURCE)
        self.assertEqual(result.returncode, 1, result.stdout)
        return result.stdout.partition("ERROR: Problem encountered")[2]

    def test_gcc_11_and_fmt_8_accept_the_command(self):
        prefix = self.oldest("command")
        common = self.dir / "common.hpp"  # Parsed once, which halves the time.
        common.write_text(f'#include "{SOURCE}/src/tool/pch/common.hpp"\n')

        def compiles(driver, *arguments):
            compiler = prefix / f"bin/x86_64-conda-linux-gnu-{driver}"
            options = ["-Wall", "-Wextra", "-Werror", "-isystem", prefix / "include"]
            result = self.run_here("env", "-C", BUILD, compiler, *options, *arguments)
            self.assertEqual(result.returncode, 0, result.stderr)

        compiles("g++", "-std=c++20", "-D_FILE_OFFSET_BITS=64", common, "-o", f"{common}.gch")
        entries = json.loads((BUILD / "compile_commands.json").read_text())
        entries = [entry for entry in entries if re.match(r"src/tool/.*\.o$", entry["output"])]
        self.assertGreater(len(entries), 40)
        for entry in entries:
            words = shlex.split(entry["command"])
            meaningful = [word for word in words if re.match(r"-(I(?!/usr)|D|std=)", word)]
            start = ["g++", "-include", common] if entry["file"].endswith(".cpp") else ["gcc"]
            with self.subTest(entry["file"]):
                compiles(*start, "-fsyntax-only", *meaningful, entry["file"])

    def test_gcc_8_is_refused_for_the_command(self):
        stem = self.oldest("library") / "bin/x86_64-conda-linux-gnu"
        message = self.refusal(CC=f"{stem}-gcc", CXX=f"{stem}-g++")
        self.assertRegex(message, r"(?s)GCC 11 or later.*found gcc 8\..*-Dtool=false")

    def test_gcc_7_is_refused(self):
        self.assertIn("needs GCC 8 or later", self.refusal(CC="gcc -U__GNUC__ -D__GNUC__=7"))

    def test_every_old_library_is_named(self):
        for name, version in ("fmt", "7.1.3"), ("CLI11", "1.9.1"):
            (self.dir / f"{name}.pc").write_text(f"Name: x\nDescription: x\nVersion: {version}\n")
        message = self.refusal(PKG_CONFIG_PATH=str(self.dir))
        self.assertIn("fmt 8 or later (found 7.1.3)", message)
        self.assertIn("CLI11 2.1 or later (found 1.9.1)", message)
        self.assertIn("-Dtool=false", message)

    def test_the_recipes_name_this_version(self):
        version = json.loads((BUILD / "meson-info/intro-projectinfo.json").read_text())["version"]
        (easyconfig,) = INSTALL.glob(f"papifast-{version}-*.eb")
        spack = (INSTALL / "spack_repo/papifast/packages/papifast/package.py").read_text()
        self.assertIn(f"\nversion = '{version}'\n", easyconfig.read_text())
        self.assertIn(f'version("{version}")', spack)
        self.assertIn(f"/papifast-{version}.tar.xz", spack)
        self.assertRegex((INSTALL / "papifast.spec").read_text(), f"\nVersion: +{version}\n")


if __name__ == "__main__":
    unittest.main(verbosity=2)
