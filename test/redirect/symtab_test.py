"""A linked-in PAPI is found as readelf finds it, and only in the file that was loaded."""

import re
import shutil
import unittest
from collections import namedtuple

from common import HOST, PROGRAMS, Case, functions, libraries, output

Finding = namedtuple("Finding", "may_hold mentions result functions")
NEEDS = ["__libc_current_sigrtmin", "setitimer", "sigprocmask", "syscall", "getpagesize", "rewind"]
INIT = "PAPI_library_init"
LOOKUP = "_papi_hwi_lookup_EventSet"


def wanted(path):
    prefixes = ("PAPI_", "papif_", "_internal_hl_", "pfm_get_os_event_encoding", LOOKUP)
    return [row for row in functions(path) if row[0].startswith(prefixes)]


class Symtab(Case):
    def find(self, *command):
        hints, *rows, result = output(*command, cwd=self.scratch).splitlines()
        found = [(name, int(address), int(size)) for name, address, size in map(str.split, rows)]
        return Finding(*(flag == "1" for flag in hints.split()), result, sorted(set(found)))

    def find_in(self, library, *command):
        return self.find(PROGRAMS / "finder", library, *command)

    def library(self, name, names, *flags, filler=0, extra=""):
        """Its functions are local, and are never run."""
        text = '.section .note.GNU-stack, "", %progbits\n.text\n'
        for function in names:
            text += (
                f".type {function}, %function\n{function}: .long {filler}\n.size {function}, 4\n"
            )
        path = self.scratch / name
        command = ["cc", "-shared", "-nostdlib", *flags, "-xassembler", "-", "-o", path]
        output(*command, input=text + extra + "\n")
        return path

    def test_programs_with_libpapi_a(self):
        for name in ("finder_pie", "finder_fixed"):
            program = self.with_static_papi(name)
            loader = re.search(r"interpreter: (.*)\]", output("readelf", "-l", program))[1]
            shutil.copy(program, self.scratch)
            for command in ([program], [loader, f"./{name}"]):
                with self.subTest(command):
                    *signs, symbols = self.find(*command)
                    (master,) = (row for row in symbols if row[0] == "_papi_hwi_my_thread")
                    symbols.remove(master)
                    self.assertEqual((*signs, symbols), (True, True, "found", wanted(program)))
                    self.assertEqual(master[2], 0)

    def test_a_stripped_program_still_shows_signs(self):
        output("strip", self.with_static_papi("finder_pie"), "-o", self.scratch / "stripped")
        self.assertEqual(self.find("./stripped"), (True, True, "stripped", []))

    def test_a_program_without_papi(self):
        self.assertEqual(self.find(PROGRAMS / "finder"), (False, False, "no PAPI", []))

    def test_every_papi_shows_both_signs(self):
        paths = [path for path in libraries(HOST, "libpapi.so") if "libpapi" in path.name]
        self.assertTrue(paths)
        for path in paths:
            self.assertEqual(self.find_in(path)[:2], (True, True), path)

    def test_libc_is_not_suspected(self):
        self.assertEqual(self.find_in("libc.so.6")[:2], (False, False))

    def test_the_filter_wants_every_import_whatever_is_exported(self):
        call = "call {}@PLT\n" if HOST == "x86_64" else "bl {}\n"
        for style in ("gnu", "sysv"):
            for exports in ("", ".globl other\n"):
                for names in (NEEDS, NEEDS[1:], NEEDS[:-1]):
                    extra = exports + "".join(map(call.format, names))
                    path = self.library("a.so", ["other"], f"-Wl,--hash-style={style}", extra=extra)
                    self.assertEqual(self.find_in(path).may_hold, names == NEEDS, (style, extra))

    def test_names_are_found_across_chunks_and_inside_longer_ones(self):
        names = [f"PAPI_{i}_{'x' * (i % 53)}" for i in range(6000)]
        names += [INIT, f"wrap_{INIT}", LOOKUP, "_papi_other", "PAPIF_start"]
        path = self.library("a.so", names, extra=".data\nPAPI_datum: .quad 0")
        self.assertEqual(len(wanted(path)), 6002)
        self.assertEqual(self.find_in(path)[2:], ("found", wanted(path)))

    def test_papi_library_init_must_be_a_defined_function(self):
        for extra in ("", f".weak {INIT}\n.data\n.quad {INIT}", f".data\n{INIT}: .quad 0"):
            path = self.library("a.so", ["PAPI_read", f"wrap_{INIT}"], extra=extra)
            self.assertEqual(self.find_in(path)[2:], ("no PAPI", []), extra)

    def test_more_sections_than_the_header_can_count(self):
        path = self.library("a.so", [INIT])
        data = bytearray(path.read_bytes())
        table = int.from_bytes(data[40:48], "little")
        data[table + 32 : table + 34], data[60:62] = data[60:62], bytes(2)
        path.write_bytes(data)
        self.assertEqual(self.find_in(path).result, "found")

    def test_a_renamed_file_or_a_stale_relative_path_is_followed(self):
        self.library("a.so", [INIT])
        self.assertEqual(self.find_in("./a.so").result, "found")
        self.assertEqual(self.find_in(self.scratch / "a.so", "mv a.so b.so").result, "found")

    def test_only_the_file_that_was_loaded_is_believed(self):
        commands = {
            "cp a.so copy && mv copy a.so": "found",
            "mv other.so a.so": "unreadable",
            "mv longer.so a.so": "unreadable",
            "rm a.so": "unreadable",
            "rm a.so && mkfifo a.so": "unreadable",
            "head -c -700 a.so >cut && mv cut a.so": "unreadable",
        }
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            for command, result in commands.items():
                with self.subTest(flag=flag, command=command):
                    (self.scratch / "a.so").unlink(missing_ok=True)
                    path = self.library("a.so", [INIT], flag)
                    self.library("other.so", [INIT], flag, filler=1)
                    self.library("longer.so", [INIT, "PAPI_read"], flag)
                    self.assertEqual(self.find_in(path, command).result, result)

    def test_a_file_cut_short_in_place_is_refused(self):
        path = self.library("a.so", [INIT, *(f"function_{i}" for i in range(2000))])
        self.assertEqual(self.find_in(path, "truncate -s -20000 a.so").result, "unreadable")

    def test_a_short_seeded_fuzzing_run_finds_nothing(self):
        small = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            path = self.library("a.so", [INIT, "PAPI_a", LOOKUP, "other"], small, flag)
            found = self.fuzz("symtab", 4000, seed=path.read_bytes(), IMAGE=str(path))
            self.assertGreater(found, 10)


if __name__ == "__main__":
    unittest.main(verbosity=2)
