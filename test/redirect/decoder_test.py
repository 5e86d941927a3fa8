"""Both CPUs' decoders agree with Capstone, and every PAPI's entries can be redirected."""

import random
import re
import unittest
from collections import namedtuple

from common import HOST, PROGRAMS, Case, functions, libraries, output

try:
    import capstone
except ImportError:
    capstone = None

UNKNOWN, BREAKPOINT, PLAIN, RELATIVE, JUMP, BRANCH, CALL, CALL_THROUGH = range(8)
Verdict = namedtuple("Verdict", "displaced_end refusal instructions")


def number(text):
    value = int(text.rpartition(" ")[2].lstrip("#"), 0)
    return value - (value >> 63 << 64) if value > 0 else value


def meaning_x86_64(address, size, mnemonic, operands):
    """The kind and the target, from Capstone's text."""
    mnemonic = mnemonic.rpartition(" ")[2]
    if "[rip" in operands:
        distance = re.search(r"\[rip(.*?)\]", operands)[1].replace(" ", "") or "0"
        return CALL_THROUGH if mnemonic == "call" else RELATIVE, address + size + int(distance, 0)
    if mnemonic.startswith(("j", "call", "loop", "xbegin")) and operands[0].isdigit():
        return {"jmp": JUMP, "call": CALL}.get(mnemonic, BRANCH), number(operands)
    return UNKNOWN if mnemonic == "call" or "[eip" in operands else PLAIN, 0


def meaning_aarch64(_address, _size, mnemonic, operands):
    if mnemonic in ("adr", "adrp"):
        return RELATIVE, number(operands)
    if mnemonic in ("b", "bl", "cbz", "cbnz", "tbz", "tbnz") or mnemonic.startswith("b."):
        return {"b": JUMP, "bl": CALL}.get(mnemonic, BRANCH), number(operands)
    if mnemonic == "blr" or (mnemonic.startswith(("ldr", "prfm")) and "[" not in operands):
        return UNKNOWN, 0
    return BREAKPOINT if mnemonic == "brk" else PLAIN, 0


def extents(path):
    """Each function's name, offset in the file and size."""
    pattern = r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E"
    segment = re.search(pattern, output("readelf", "-Wl", path)).groups()
    offset, start, length = (int(field, 16) for field in segment)
    return [
        (name, address - start + offset, size)
        for name, address, size in functions(path)
        if size and start <= address < start + length
    ]


def is_entry(name):
    return re.fullmatch(r"PAPI_[a-z_]+", name)


class Decoder:
    """The tests for one CPU."""

    def survey(self, path, listed, *options):
        lines = "".join(f"{offset} {size}\n" for _, offset, size in listed)
        text = output(PROGRAMS / f"survey_{self.cpu}", path, *options, input=lines)
        rows = [line.split("|") for line in text.splitlines()]
        self.assertEqual(len(rows), len(listed))
        return [Verdict(int(end), refusal, decoded.split()) for end, refusal, decoded in rows]

    def compare(self, path, listed):
        """Returns the verdicts, how many instructions agreed, and where Capstone's branches go."""
        if not capstone:
            self.skipTest("python3-capstone is not installed")
        disassembler = capstone.Cs(*(getattr(capstone, name) for name in self.mode))
        data, agreed, targets = path.read_bytes(), 0, []
        verdicts = self.survey(path, listed)
        for (name, offset, size), verdict in zip(listed, verdicts, strict=True):
            ours = iter(verdict.instructions)
            for theirs in disassembler.disasm_lite(data[offset : offset + size], offset):
                kind, target = self.meaning(*theirs)
                if kind in (JUMP, BRANCH, CALL):
                    targets.append((theirs[0], kind, target))
                if not (decoded := next(ours, None)):
                    continue
                if decoded == f"{theirs[1]},{kind},{target}":
                    agreed += 1
                elif not decoded.startswith(f"{theirs[1]},{UNKNOWN},"):
                    code = data[theirs[0] :][:15].hex()
                    self.fail(f"{path}: {name}: {code} is {theirs}, not {decoded}")
        return verdicts, agreed, targets

    def check_papi(self, path):
        listed = list(
            {offset: (name, offset, size) for name, offset, size in extents(path)}.values()
        )
        verdicts, agreed, targets = self.compare(path, listed)
        self.assertGreater(agreed, 5000)
        starts, displaced = {}, {}
        for (name, offset, size), verdict in zip(listed, verdicts, strict=True):
            if is_entry(name):
                self.assertEqual(verdict.refusal, "", name)
                starts[offset] = size
                displaced |= dict.fromkeys(range(offset + 1, verdict.displaced_end), name)
        self.assertGreater(len(starts), 60)
        for source, kind, target in targets:
            self.assertIsNone(displaced.get(target), f"from {source:#x}")
            loops = kind != CALL and 0 <= source - target < starts.get(target, 0)
            self.assertFalse(loops, f"from {source:#x}")

    def found(self, name):
        if not (paths := libraries(self.cpu, name)):
            self.skipTest(f"neither the host nor a rig has {name} for {self.cpu}")
        return paths

    def test_every_shared_papi(self):
        for path in self.found("libpapi.so"):
            with self.subTest(path):
                self.check_papi(path)

    def test_every_static_papi(self):
        compiler = "cc" if self.cpu == HOST else f"{self.cpu}-linux-gnu-gcc"
        self.need(compiler)
        for path in self.found("libpapi.a"):
            with self.subTest(path):
                # Linking rewrites some instructions, such as those for thread-local storage.
                flags = "-Wl,-u,PAPI_library_init,--unresolved-symbols=ignore-all"
                output(compiler, flags, path, "-o", self.scratch / "program")
                self.check_papi(self.scratch / "program")

    def test_libc(self):
        for path in self.found("libc.so.6"):
            with self.subTest(path):
                listed = list({extent[1]: extent for extent in extents(path)}.values())
                verdicts, agreed, _ = self.compare(path, listed)
                self.assertGreater(agreed, 50000)
                self.assertLess(sum(bool(v.refusal) for v in verdicts), len(listed) / 10)

    def test_random_instructions(self):
        generator = random.Random(1)
        pieces = [
            (generator.choice(self.prefixes) + generator.randbytes(16))[:16] for _ in range(20000)
        ]
        path = self.scratch / "code"
        path.write_bytes(b"".join(pieces))
        _, agreed, _ = self.compare(path, [("random", 16 * i, 16) for i in range(len(pieces))])
        self.assertGreater(agreed, 5000)

    def test_a_short_seeded_fuzzing_run_finds_nothing(self):
        self.assertGreater(self.fuzz(self.cpu, 100000, "-max_len=40"), 20)


class X86(Decoder, Case):
    cpu, mode = "x86_64", ("CS_ARCH_X86", "CS_MODE_64")
    meaning = staticmethod(meaning_x86_64)
    prefixes = [b"", b"\x48", b"\x66", b"\x0f", b"\x66\x0f", b"\xf3\x0f", b"\xc5", b"\xc4\xe3"]

    def test_a_shadow_stack_refuses_only_a_call_that_must_be_faked(self):
        call = bytes.fromhex("e800100000c3")
        path = self.scratch / "code"
        for before, refused in [("53", True), ("5389f3", False), ("4989fb", True)]:
            path.write_bytes(bytes.fromhex(before) + call)
            listed = [("function", 0, path.stat().st_size)]
            self.assertEqual(self.survey(path, listed)[0].refusal, "")
            refusal = self.survey(path, listed, "shadow-stack")[0].refusal
            self.assertEqual("shadow stack" in refusal, refused, before)

    def test_an_operand_out_of_the_trampolines_reach_is_refused(self):
        path = self.scratch / "code"
        path.write_bytes(bytes.fromhex("488d05ffffff7fc3"))
        self.assertIn("within a jump", self.survey(path, [("function", 0, 8)])[0].refusal)


class Arm64(Decoder, Case):
    cpu, mode = "aarch64", ("CS_ARCH_ARM64", "CS_MODE_ARM")
    meaning = staticmethod(meaning_aarch64)
    prefixes = [b""]

    def test_a_branch_out_of_the_trampolines_reach_is_refused(self):
        path = self.scratch / "code"
        path.write_bytes(bytes.fromhex("ffffff15"))
        self.assertIn("within a jump", self.survey(path, [("function", 0, 4)])[0].refusal)


if __name__ == "__main__":
    unittest.main(verbosity=2)
