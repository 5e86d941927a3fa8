"""Counts the test cases in Meson's JSON log, where a whole Google Test program is one test."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# What a case printed, then its outcome. A case that crashed has no outcome.
CASE = re.compile(
    r"^\[ RUN      \] (\S+)\n((?:(?!\[ RUN      \]).)*?)\[ +(OK|FAILED|SKIPPED) +\] \1\b",
    re.MULTILINE | re.DOTALL,
)
OUTCOMES = {"OK": "passed", "SKIP": "skipped", "SKIPPED": "skipped"}


def cases(program: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """The name, outcome and output of each."""
    output = program.get("stdout") or ""
    found = [
        (name, OUTCOMES.get(word, "failed"), text) for name, text, word in CASE.findall(output)
    ]
    yield from found
    outcome = OUTCOMES.get(program["result"], "failed")
    explained = any(result == "failed" for _, result, _ in found)
    if not found or (outcome == "failed" and not explained):
        yield f"{program['name']} ({program['result'].lower()})", outcome, output


def main() -> int:
    log = Path(sys.argv[1])
    if not log.exists():
        print("Meson ran no tests.", file=sys.stderr)
        return 1
    counts: Counter[str] = Counter()
    for line in log.read_text().splitlines():
        for name, outcome, output in cases(json.loads(line)):
            counts[outcome] += 1
            if outcome == "skipped":
                print(f"skipped {name}: {output.strip().rpartition(chr(10))[2]}")
            elif outcome == "failed":
                print(f"FAILED {name}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts else 0


if __name__ == "__main__":
    sys.exit(main())
