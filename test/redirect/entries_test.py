"""Redirected functions run, on this CPU. entries.c has the cases' checks."""

import re
import unittest

from common import HOST, PROGRAMS, Case, libraries, output, run

LAYOUTS = [PROGRAMS / f"entries_{name}" for name in ("library", "pie", "fixed")]


class Prologues(Case):
    def check(self, case, *runner):
        for program in LAYOUTS:
            with self.subTest(program.name):
                result = run(*runner, program, case)
                if result.returncode == 77:
                    self.skipTest(result.stdout.strip())
                self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def need_no_sanitizer(self):
        if re.search(rb"__[at]san_init", LAYOUTS[0].read_bytes()):
            self.skipTest("a sanitizer needs the address space to itself")

    def test_calls_reach_the_replacement_and_originals_give_the_old_answers(self):
        self.check("originals")

    def test_arguments_stack_and_return_address_arrive_untouched(self):
        self.check("arguments")

    def test_backtraces_only_gain_the_replacement(self):
        self.check("backtraces")

    def test_one_bad_function_leaves_all_unchanged(self):
        self.check("refusals")

    def test_code_keeps_its_protection_and_trampolines_can_be_released(self):
        self.check("protection")

    def test_mdwe_leaves_all_unchanged(self):
        self.check("mdwe")

    def test_a_refusal_of_writable_code_leaves_all_unchanged(self):
        self.check("no_writable_code")

    def test_the_heap_can_still_grow(self):
        self.check("heap")

    def test_a_distant_hole_is_found(self):
        self.need_no_sanitizer()
        self.check("crowded")

    def test_no_room_leaves_all_unchanged(self):
        self.need_no_sanitizer()
        self.check("no_room")

    def test_valgrind_runs_the_new_code(self):
        self.need("valgrind")
        self.need_no_sanitizer()
        self.check("originals", "valgrind", "--quiet", "--error-exitcode=1")

    def test_an_unknown_cpu_refuses(self):
        self.assertIn("on this CPU", run(PROGRAMS / "entries_generic", "originals").stdout)

    def gdb(self, case, *commands):
        self.need("gdb")
        options = [word for command in commands for word in ("-ex", command)]
        offline = ["-iex", "set debuginfod enabled off"]
        result = run("gdb", "-nx", "-batch", *offline, *options, "--args", LAYOUTS[1], case)
        if "ptrace" in result.stderr:
            self.skipTest("gdb may not trace here")
        return result.stdout

    def test_gdb_sees_through_a_redirected_call(self):
        trace = ["continue", "backtrace"]
        text = self.gdb("backtraces", "tbreak forward", "run", "break take_trace", *trace * 4)
        traces = re.findall(r" calls_\w+ .*\n.* forward .*\n.* case_backtraces .*\n.* main ", text)
        self.assertGreaterEqual(len(traces), 3, text)
        self.assertNotIn("??", text)

    def test_gdbs_breakpoint_is_refused(self):
        text = self.gdb("originals", "tbreak attempt", "run", "break *tail_call", "continue")
        self.assertIn("a breakpoint or probe", text)


class RealPapi(Case):
    def test_answers_are_stocks(self):
        session = self.with_static_papi("session")
        shared = [[path] for path in libraries(HOST, "libpapi.so") if "libpapi" in path.name]
        for library in [[], *shared]:
            with self.subTest(library):
                *stock, _ = output(session, "stock", *library).splitlines()
                *redirected, count = output(session, "redirected", *library).splitlines()
                self.assertEqual(redirected, stock)
                self.assertEqual(count, "16 of 16 replaced")


if __name__ == "__main__":
    unittest.main(verbosity=2)
