"""Holds the table of MPI calls against the header of an MPI compiler."""

import re
import subprocess
import sys

# Untyped pointers that are not the program's data, or are only given back.
NO_DATA = r"attr\w+|extra_state|user_data|baseptr|buffer_addr|obj_handle"
NOT_WRAPPED = r"MPI_(T_\w+|Abi_\w+|Free_mem|Win_detach|Buffer_detach)"


def letter(name, parameter):
    pointer = re.fullmatch(r"(?:const )?void ?\* ?(\w*)", parameter)
    if pointer and not re.fullmatch(NO_DATA, pointer[1]):
        return "b"
    if re.search("hindexed|_struct", name) and "displacements" in parameter:
        return "d"
    # A partitioned receive cannot be from any source.
    if parameter == "int source" and re.search("(?i)(?<!p)recv|probe", name):
        return "s"
    return "t" if re.match(r"MPI_Status ?\*", parameter) else "."


def main(compiler, path):
    row = "-DCUINT_MPI_CALL(name, kind, letters)=name kind letters;"
    rows = subprocess.check_output(
        [compiler, "-E", "-P", "-x", "c", row, path], text=True
    )
    table = {
        name: (kind, re.sub('[" ]', "", letters))
        for name, kind, letters in re.findall(r"(\w+) (\w+) (.*?);", rows)
    }
    header = subprocess.check_output(
        [compiler, "-E", "-P", "-x", "c", "-"],
        input="#include <mpi.h>\n",
        text=True,
    )
    faults = []
    declared = re.findall(r"\bint\s+(MPI_\w+)\s*\(([^)]*)\)", header)
    for name, text in declared:
        parameters = [" ".join(each.split()) for each in text.split(",")]
        wanted = "".join(letter(name, each) for each in parameters)
        # Only a call that just waits for its message can be given a source.
        if "s" not in wanted or re.search("MPI_Im?probe|Sendrecv", name):
            wanted = wanted.replace("t", ".")
        if re.fullmatch(NOT_WRAPPED, name.removesuffix("_c")):
            continue
        kind, letters = table.get(name, ("", "." * len(wanted)))
        if letters != wanted:
            faults.append(f"{name} is {wanted}, not {letters}")
        lasts = re.search(r"MPIO?_Request ?\*|MPI_Win", text)
        if lasts and kind == "Blocking":
            faults.append(f"{name} does not block")
    if len(table.keys() & dict(declared).keys()) < 100:
        faults.append("the header has too few of the table's functions")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
