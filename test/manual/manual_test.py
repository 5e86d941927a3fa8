"""The manual and the completions keep up with the product, and the manual's examples work."""

import re
import shutil
import unittest
from pathlib import Path

from harness import APP, BUILD, TOOL, ToolCase

SOURCE = Path(__file__).resolve().parents[2]
PAGES = sorted((SOURCE / "man").glob("*.[1-9]"))
COMPLETIONS = SOURCE / "src/install/completions"


def page(name):
    return (SOURCE / "man" / name).read_text()


def section(command):
    return re.split(r"\n\.S[sh] ", page("papifast.1").split(f".Ss papifast {command}\n")[1])[0]


def examples(text):
    """Yields a script for each literal display that has commands: lines that start with "$ "."""
    for display in re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", text, re.M | re.S):
        plain = display
        for escape, meaning in [(r"\&", ""), (r"\-", "-"), (r"\(aq", "'"), (r"\e", "\\")]:
            plain = plain.replace(escape, meaning)
        if commands := re.findall(r"^\$ ((?:.*\\\n)*.*)", plain, re.M):
            yield "\n".join(commands)


def split_choices(text):
    return text.split("|" if "|" in text else ",")


class Documented(ToolCase):
    def need(self, program):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")

    def commands(self):
        """Maps each command to its flags, and each flag to its choices, as --help has them."""
        listing = self.run_here(TOOL, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        commands = {}
        for name in re.findall(r"^  (\w+)", listing, re.M):
            options = self.run_here(TOOL, name, "--help").stdout.split("Options:\n")[1]
            commands[name] = {}
            for entry in re.split(r"\n(?=  -)", options.split("\n\n")[0]):
                choices = re.search(r":\{(.*?)\}", entry)
                flag = re.search(r"--[\w-]+", entry)[0]
                commands[name][flag] = split_choices(choices[1]) if choices else []
            del commands[name]["--help"]
        self.assertIn("html", commands["compare"]["--format"])
        return commands


class Manual(Documented):
    def test_lint(self):
        self.need("mandoc")
        result = self.run_here("mandoc", "-Tlint", *PAGES)
        # Whether other pages are found depends on what this machine has installed.
        faults = [
            line
            for line in (result.stdout + result.stderr).splitlines()
            if "referenced manual not found" not in line and "mandoc.db" not in line
        ]
        self.assertEqual(faults, [])

    def test_every_setting_has_an_entry(self):
        table = (SOURCE / "src/preload/config/settings.c").read_text()
        settings = set(re.findall(r'\{"(PAPIFAST_\w+)"', table))
        self.assertIn("PAPIFAST_MODE", settings)
        entries = " ".join(re.findall(r"^\.It Ev .*", page("papifast.7"), re.M))
        self.assertEqual(set(re.findall(r"PAPIFAST_\w+", entries)), settings)

    def test_every_flag_has_an_entry(self):
        for command, flags in self.commands().items():
            entries = dict(re.findall(r"^\.It Fl (-[\w-]+)(.*)", section(command), re.M))
            self.assertEqual({"-" + flag for flag in entries}, set(flags), command)
            for flag, choices in flags.items():
                words = {word for choice in choices for word in choice.split(",")}
                self.assertLessEqual(words, set(entries[flag[1:]].split()), flag)

    def test_every_member_of_a_comparison_is_described(self):
        found = self.compare_numbers([1, 2], [3, 4])
        self.assertEqual({*found, *found["a"]} - set(section("compare").split()), set())

    def test_examples(self):
        self.need_counters()
        self.env["PATH"] = f"{TOOL.parent}:{self.env['PATH']}"
        inherited = self.env.get("LD_LIBRARY_PATH")
        self.env["LD_LIBRARY_PATH"] = ":".join(filter(None, [f"{BUILD}/src/preload", inherited]))
        for path in PAGES:
            (self.dir / path.name).mkdir()
            (self.dir / path.name / "app").symlink_to(APP)
            scripts = list(examples(path.read_text()))
            self.assertTrue(scripts, f"{path.name} has no example")
            for script in scripts:
                with self.subTest(page=path.name, script=script):
                    result = self.run_here("sh", "-ec", f"cd {path.name}\n{script}")
                    self.assertEqual(result.returncode, 0, result.stderr)
                    self.assertNotRegex(result.stderr, "cannot be preloaded|ignoring|--help")


class Completions(Documented):
    def offered(self, shell, script, *words):
        result = self.run_here(
            shell, "-fc", script, COMPLETIONS / f"papifast.{shell}", "papifast", *words
        )
        self.assertEqual(result.stderr, "")
        return result.stdout

    def bash(self, *words):
        script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _papifast
                    echo "${COMPREPLY[*]}" """
        return set(self.offered("bash", script, *words).split())

    def zsh(self, *words):
        # The completion system needs a terminal, so its two functions print what they are given.
        script = """_arguments() { print -rl -- "$@" }; _describe() { print -rl -- ${(P)2} }
                    file=$0; words=("$@"); CURRENT=$#; offer() { . $file }; offer"""
        return self.offered("zsh", script, *words)

    def test_bash_offers_every_command_flag_and_choice(self):
        commands = self.commands()
        self.assertEqual(self.bash(""), {*commands, "--help", "--version"})
        for command, flags in commands.items():
            self.assertEqual(self.bash(command, "--"), {*flags, "--help"})
            for flag, choices in flags.items():
                self.assertEqual(self.bash(command, flag, ""), set(choices), flag)
        self.assertEqual(self.bash("report", "--weight", "=", "t"), {"time"})
        self.assertIn("printenv", self.bash("run", "--", "printe"))

    def test_zsh_offers_every_command_flag_and_choice(self):
        self.need("zsh")
        commands = self.commands()
        self.assertEqual(set(re.findall(r"^(\w+):", self.zsh(""), re.M)), set(commands))
        for command, flags in commands.items():
            specs = re.findall(r"^\*?(--[\w-]+).*?(?::\((.*)\))?$", self.zsh(command, "-"), re.M)
            self.assertEqual({flag: choices.split() for flag, choices in specs}, flags)


if __name__ == "__main__":
    unittest.main(verbosity=2)
