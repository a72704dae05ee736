import os
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture
def start(tmp_path):
    """Starts `python *arguments` on the CPU in the test's folder, and kills what is left at the end."""
    started = []

    def start(*arguments, **variables):
        variables = os.environ | {"JAX_PLATFORMS": "cpu", "TMPDIR": str(tmp_path)} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, env=variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def finish():
    def finish(process):
        printed = process.communicate(timeout=300)[0]
        assert process.returncode == 0, printed
        return printed

    return finish


@pytest.fixture
def digits_file(digits, tmp_path):
    np.savez(tmp_path / "digits.npz", X=digits[0].reshape(-1, 8, 8), y=digits[1])
    return "digits.npz"
