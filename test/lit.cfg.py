import os
import shlex
import shutil
import sys

import lit.formats

config = globals()["config"]
params = globals()["lit_config"].params

config.name = "cuda-interruptify"
config.suffixes = [".test"]
config.test_format = lit.formats.ShTest(execute_external=True)
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(params["build"], "test", "lit")
config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(params["build"], "bin"),
        os.path.dirname(params["nvcc"]),
        params["llvm_tools"],
        os.path.dirname(params["cmake"]),
        os.environ["PATH"],
    ]
)

for name in ("CPATH", "LIBRARY_PATH", "CMAKE_PREFIX_PATH", "HOME"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
if os.path.exists(os.path.join(config.test_source_root, "..", ".git")):
    config.available_features.add("git")
config.available_features.update(filter(shutil.which, ("ccache", "meson")))
if os.getenv("CI"):
    config.available_features.add("ci")

include = shlex.quote("-I" + os.path.join(params["build"], "include"))
config.substitutions += [
    # Unpacks the test's files, which keeps its CHECK lines out of the output.
    ("%unpack", 'rm -rf "%t" && split-file "%s" "%t" && cd "%t"'),
    ("%check", 'FileCheck "%s"'),
    ("%protected", f'bash "{config.test_source_root}/protected.sh"'),
    (
        "%{stand-in}",
        f'bash "{config.test_source_root}/stand-in/build.sh"'
        f' {shlex.quote(params["build"])}',
    ),
    ("%{build}", shlex.quote(params["build"])),
    ("%{source}", shlex.quote(os.path.dirname(config.test_source_root))),
    ("%safepoints", f'{shlex.quote(sys.executable)} "%S/safepoints.py"'),
    ("%verdicts", f'{shlex.quote(sys.executable)} "%S/verdicts.py"'),
    (
        "%compile",
        f"nvcc {include} -arch=sm_90 -c -o /dev/null"
        " -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror",
    ),
]
