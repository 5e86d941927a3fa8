"""Parse JSON from standard input, and print one "path<TAB>value" line for each value."""

import json
import sys


def flatten(path, value):
    if isinstance(value, list):
        yield [*path, "#"], str(len(value))
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, member in value.items():
            yield from flatten([*path, str(key)], member)
    else:
        yield path, value if isinstance(value, str) else json.dumps(value, allow_nan=False)


for names, text in flatten([], json.load(sys.stdin.buffer)):
    sys.stdout.buffer.write(f"{'.'.join(names)}\t{text}\n".encode())
