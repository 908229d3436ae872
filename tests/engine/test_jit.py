import shutil
import subprocess
import sys
from pathlib import Path

from stentor.engine.kernels import jit


def test_a_cached_kernel_sees_an_edit_to_a_constant_in_another_stage(tmp_path):
    for folder in ("stage", "other"):
        (tmp_path / folder).mkdir()
    shutil.copy(Path(jit.__file__), tmp_path / "stage")
    (tmp_path / "user.py").write_text(
        "from stage import jit\nfrom other import constants\nprint(jit.kernel(lambda: constants.VALUE)())\n"
    )
    printed = []
    for value in (1, 22):
        (tmp_path / "other" / "constants.py").write_text(f"VALUE = {value}\n")
        printed.append(int(subprocess.check_output([sys.executable, "user.py"], cwd=tmp_path)))
    assert list(tmp_path.rglob("*.nbi"))
    assert printed == [1, 22]
