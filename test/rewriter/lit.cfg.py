import os
import shlex
import sys

import lit.formats

config = globals()["config"]
params = globals()["lit_config"].params

config.name = "rewriter"
config.suffixes = [".test"]
config.test_format = lit.formats.ShTest(execute_external=True)
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(params["build"], "test", "rewriter")
config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(params["build"], "bin"),
        os.path.dirname(params["nvcc"]),
        params["llvm_tools"],
        os.environ["PATH"],
    ]
)

include = shlex.quote("-I" + os.path.join(params["build"], "include"))
config.substitutions += [
    # Unpacks the test's files, which keeps its CHECK lines out of the output.
    ("%unpack", 'rm -rf "%t" && split-file "%s" "%t" && cd "%t"'),
    ("%check", 'FileCheck "%s"'),
    ("%verdicts", f'{shlex.quote(sys.executable)} "%S/verdicts.py"'),
    (
        "%compile",
        f"nvcc {include} -arch=sm_90 -c -o /dev/null"
        " -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror",
    ),
]
