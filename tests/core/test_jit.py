import os
import shutil
import subprocess
import sys

from starwise.core import jit

KERNEL_SOURCE = """
from renamed.core.compiler import kernel
from renamed.model.helpers import SCALE

@kernel
def multiply(x):
    return SCALE * x
"""
SCRIPT = """
from renamed.model.kernels import multiply
print(multiply(1), sum(multiply.stats.cache_hits.values()))
"""


def test_cache_key_follows_transitive_imports_under_any_module_names(tmp_path):
    package = tmp_path / "renamed"
    for directory in (package, package / "core", package / "model"):
        directory.mkdir()
        (directory / "__init__.py").touch()
    shutil.copy(jit.__file__, package / "core/compiler.py")
    (package / "model/kernels.py").write_text(KERNEL_SOURCE)
    (package / "model/helpers.py").write_text("from . import constants\nSCALE = constants.SCALE")

    def get_result_and_cache_hits():
        environment = os.environ | {"STARWISE_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    (package / "model/constants.py").write_text("SCALE = 2")
    assert get_result_and_cache_hits() == ["2", "0"]
    (package / "model/unrelated.py").write_text("SCALE = 5")
    assert get_result_and_cache_hits() == ["2", "1"]
    (package / "model/constants.py").write_text("SCALE = 3")
    assert get_result_and_cache_hits() == ["3", "0"]
