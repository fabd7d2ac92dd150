"""Files that the library wrote with signature format 2, and in format 1.2.

Never change or remake one: add another.
"""

import subprocess
from pathlib import Path

import pytest

import poppack

SIGNED = Path(__file__).parent / "signatures-2"
RECOVERED = Path(__file__).parent / "1.2"
SIGNERS = {
    "ed25519": {"ed25519"},
    "p256": {"p256"},
    "both": {"ed25519", "p256"},
    "compressed": {"p256"},
    "appended": {"ed25519"},
}


@pytest.mark.parametrize("folder", [SIGNED, RECOVERED], ids=lambda folder: folder.name)
def test_the_files_and_their_answers_are_unchanged(folder):
    subprocess.run(["sha256sum", "--check", "--quiet", "files.sha256"], cwd=folder, check=True)


@pytest.mark.parametrize("signer", ["ed25519", "p256"])
@pytest.mark.parametrize("name", SIGNERS)
def test_the_signatures_still_hold_for_their_own_keys(name, signer):
    file, key = SIGNED / f"{name}.pop", SIGNED / f"{signer}.pub"
    if signer in SIGNERS[name]:
        assert poppack.verify(file, trusted_keys=key) == poppack.key_id(key)
    else:
        with pytest.raises(poppack.Error) as caught:
            poppack.verify(file, trusted_keys=key)
        assert caught.value.code == poppack.ErrorCode.UNTRUSTED


def test_the_incomplete_file_still_loads_and_is_no_valid_executable():
    file = RECOVERED / "incomplete.pop"
    poppack.verify(file)
    assert poppack.Reader(file).executable("net").load() == b"code"
    assert poppack.check_file_for_valid_executable(file) is None
