"""Checks that each folder of the runtime includes only those below it."""

import re
import sys
from pathlib import Path

# From the bottom up. The folders of one layer do not use each other.
# "cuint" stands for the public headers, in include/cuint.
LAYERS = [
    {"cuint", "support"},
    {"host"},
    {"cuda", "state", "store"},
    {"device", "files"},
    {"launch", "process"},
    {"checkpoint"},
    {"resume/common"},
    {"resume/marks"},
    {"resume/forward", "resume/redo", "resume/image", "mpi"},
    {"job"},
    {"intercept"},
    {"api"},
]
HEIGHT = {name: n for n, layer in enumerate(LAYERS) for name in layer}


def faults_in(root, path):
    folder = str(path.parent.relative_to(root))
    if folder not in HEIGHT:
        folder = str(Path(folder).parent)
    if folder not in HEIGHT:
        yield f"{path} is in no layer"
        return
    # The tables of calls are data, which any layer may read.
    for used in re.findall(r'#include "(.*)/.*\.h"', path.read_text()):
        if used != folder and HEIGHT.get(used, len(LAYERS)) >= HEIGHT[folder]:
            yield f"{path} includes from {used}/, which is not below it"


def main(root):
    sources = [
        path
        for path in Path(root).rglob("*")
        if path.suffix in (".h", ".cpp", ".cu")
        and path.relative_to(root).parts[0] != "include"
    ]
    faults = [fault for path in sources for fault in faults_in(root, path)]
    sys.exit("\n".join(faults) or (0 if sources else "there are no sources"))


if __name__ == "__main__":
    main(*sys.argv[1:])
