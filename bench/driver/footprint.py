"""Turns a single-stepped call (programs/trace.c) into the cache lines and pages that it touched."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from model import Case, Fields, parse_json_lines

LINE, PAGE = 64, 4096
# In the order of the kernel's signal frame.
REGISTERS = (
    *(f"r{number}" for number in range(8, 16)),
    *("rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip"),
)
# A control page is known by reads of its lock, index and offset.
CONTROL_FIELDS = ((8, 4), (12, 4), (16, 8))


@dataclass(frozen=True)
class Step:
    instruction: Any
    accesses: list[tuple[int, int]]  # Address and size.


def accesses(instruction: Any, registers: dict[str, int]) -> Iterator[tuple[int, int]]:
    from capstone.x86 import X86_OP_MEM

    def value(register: int) -> int:
        return registers.get(instruction.reg_name(register), 0) if register else 0

    if instruction.mnemonic in ("lea", "nop"):
        return
    for operand in instruction.operands:
        if operand.type == X86_OP_MEM:
            at = operand.mem
            address = value(at.segment) + value(at.base) + value(at.index) * at.scale + at.disp
            yield address % 2**64, operand.size


def decode(trace: Fields) -> list[Step]:
    """The steps between the harness's two clock readings, each of which is between two fences."""
    from capstone import CS_ARCH_X86, CS_MODE_64, Cs

    decoder = Cs(CS_ARCH_X86, CS_MODE_64)
    decoder.detail = True
    steps = []
    for code, *values in trace["steps"]:
        registers = dict(zip(REGISTERS, values, strict=True), fs=trace["fs"])
        # An old decoder lacks some vector instructions, which only libc's string functions use.
        for instruction in decoder.disasm(bytes.fromhex(code), registers["rip"], 1):
            registers["rip"] += instruction.size
            steps.append(Step(instruction, list(accesses(instruction, registers))))
    fences = [i for i, step in enumerate(steps) if step.instruction.mnemonic == "lfence"]
    return steps[fences[1] + 1 : fences[-2]]


def owner(address: int, maps: str) -> str:
    for line in maps.splitlines():
        span, *rest = line.split(maxsplit=5)
        low, high = (int(bound, 16) for bound in span.split("-"))
        if low <= address < high:
            return Path(rest[4]).name if len(rest) == 5 else "[anonymous]"
    return "[unmapped]"


def lines_of(spans: list[tuple[int, int]]) -> set[int]:
    return {at // LINE * LINE for address, size in spans for at in (address, address + size - 1)}


def summarise(trace: Fields) -> Fields:
    steps = decode(trace)
    maps = trace["maps"]
    data = [access for step in steps for access in step.accesses]
    control_pages = {
        page
        for page in {address // PAGE * PAGE for address, _ in data}
        if all((page + offset, size) in data for offset, size in CONTROL_FIELDS)
    }
    data_lines = lines_of(data)
    control = {line for line in data_lines if line // PAGE * PAGE in control_pages}
    callers = {line for line in data_lines if owner(line, maps) in ("[stack]", "papi_bench")}
    code = lines_of([(step.instruction.address, step.instruction.size) for step in steps])
    mnemonics = [step.instruction.mnemonic for step in steps]
    listing = [
        f"{owner(step.instruction.address, maps):<24}"
        f"{step.instruction.mnemonic + ' ' + step.instruction.op_str:<52}"
        + " ".join(f"{at:#x} {owner(at, maps)}" for at, _ in step.accesses)
        for step in steps
    ]
    return {
        "instructions": len(steps),
        "in_libpapi": sum(
            owner(step.instruction.address, maps).startswith("libpapi.") for step in steps
        ),
        "own_lines": len(data_lines - control - callers),
        "control_lines": len(control),
        "code_lines": len(code),
        "pages": len({line // PAGE for line in data_lines | code}),
        "counter_reads": sum(mnemonic in ("rdtsc", "rdtscp", "rdpmc") for mnemonic in mnemonics),
        "listing": "\n".join(line.rstrip() for line in listing) + "\n",
    }


def parse_traces(output: str, cases: list[Case]) -> dict[str, Fields]:
    return {label: summarise(trace) for label, trace in parse_json_lines(output, cases).items()}
