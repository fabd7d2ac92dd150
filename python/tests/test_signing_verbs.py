"""Each verb and function that writes can sign, and each that reads can require a signature."""

import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from python_support import damage, fails, shell

import poppack


@pytest.fixture(autouse=True)
def files(in_own_folder):
    for name in "key", "other":
        poppack.generate_key(name)
    np.save("w.npy", np.arange(9))
    for name, key in {"plain": None, "signed": "key", "foreign": "other"}.items():
        with poppack.Writer(f"{name}.pop", private_key=key) as out:
            out.add_executable("net", b"machine code", hash=7)
            out.add_tensor("w", np.arange(9))


@pytest.mark.parametrize(
    "command",
    [
        "poppack create out.pop --opaque a=key.pub",
        "poppack create - --opaque a=key.pub >out.pop",
        "cp plain.pop out.pop; poppack append out.pop --opaque a=key.pub",
        "cp plain.pop out.pop; poppack sign out.pop",
        "poppack repack foreign.pop -o out.pop --compress",
        "poppack merge plain.pop plain.pop -o out.pop",
        "poppack delta plain.pop --base plain.pop -o out.pop",
        "poppack recover plain.pop -o out.pop",
        "poppack import w.npy -o out.pop",
    ],
)
def test_each_verb_that_writes_signs(command):
    service = "'cat >message; openssl pkeyutl -sign -rawin -in message -inkey key'"
    for flags in "--signing-key <(cat key)", f"--signing-command {service} --public-key key.pub":
        shell(f"{command} {flags}; popinspect verify out.pop --key key.pub --base plain.pop")
        Path("out.pop").unlink()
    assert "--public-key" in shell(f"{command} --signing-command true", status=2)
    assert "cannot read the key" in shell(f"{command} --signing-key ''", status=1)


@pytest.mark.parametrize(
    "command",
    [
        "popinspect $1",
        "popinspect check $1",
        "popinspect verify $1",
        "popinspect verify - <$1",
        "popinspect extract $1 net -o out",
        "popinspect values $1 w",
        "popinspect unpack $1 -o out",
        "popinspect lint $1",
        "popinspect diff signed.pop $1",
        "poppack repack $1 -o out",
        "poppack merge signed.pop $1 -o out",
        "poppack delta $1 --base foreign.pop -o out",
        "poppack recover $1 -o out",
        "poppack export $1 --format npy -o out",
        "poppack append $1 --opaque a=key.pub",
    ],
)
@pytest.mark.parametrize("form", ["{} --key key.pub", "POPPACK_TRUSTED_KEYS=other.pub:key.pub {}"])
def test_each_verb_that_reads_requires_a_signature(command, form):
    assert (
        "plain.pop" in (said := shell(form.format(command), "plain.pop", status=1))
        or "<" in command
    )
    assert "not signed" in said and not Path("out").exists()
    shell(form.format(command), "signed.pop")


def test_verify_tells_a_script_why_a_file_fails():
    Path("cut.pop").write_bytes(Path("signed.pop").read_bytes()[:-1])
    for name in "signed", "plain":
        Path(f"bad-{name}.pop").write_bytes(Path(f"{name}.pop").read_bytes())
        damage(f"bad-{name}.pop", b"machine")
    said = shell("cp signed.pop grown.pop; poppack append grown.pop --opaque a=key.pub 2>&1")
    assert "no longer hold" in said
    shell("poppack create old.pop --executable net=/bin/sh --signing-key key")
    shell("poppack delta old.pop --base old.pop -o delta.pop")
    expected = {
        "signed.pop": "ok",
        "absent.pop": "missing",
        "plain.pop": "unsigned",
        "foreign.pop": "untrusted",
        "grown.pop": "untrusted",
        "cut.pop": "damaged",
        "bad-signed.pop": "damaged",
        "bad-plain.pop": "damaged",
        "key.pub": "damaged",
        "delta.pop": "unchecked",
        "delta.pop --base absent.pop": "unchecked",
    }
    for arguments, status in expected.items():
        said, code = shell(
            f"popinspect verify --json {arguments} --key key.pub && echo @0 || echo @$?"
        ).split("@")
        verdict = json.loads(said)
        assert (verdict["status"], int(code)) == (status, int(status != "ok")), arguments
        assert verdict.get("signed_by") == (poppack.key_id("key.pub") if status == "ok" else None)
    assert json.loads(shell("popinspect verify --json plain.pop"))["status"] == "ok"


def test_a_new_key_signs_only_what_the_old_key_had():
    said = shell("poppack sign plain.pop signed.pop --key other --trusted-key key.pub", status=1)
    assert "plain.pop: it is not signed" in said
    assert poppack.verify("signed.pop", trusted_keys="other.pub")
    with fails("UNTRUSTED", "not signed"):
        poppack.sign_file("plain.pop", "other", trusted_keys="key.pub")


def test_python_signs_each_copy_and_append():
    poppack.make_delta("plain.pop", "delta.pop", base="plain.pop", private_key="key")
    poppack.apply_delta("delta.pop", "applied.pop", base="plain.pop", private_key="other")
    poppack.recover("plain.pop", recovered := io.BytesIO(), private_key=Path("key").read_bytes())
    with poppack.Writer.append("foreign.pop", trusted_keys="other.pub", private_key="key") as out:
        out.add_opaque("more", b"more")
    for file in "delta.pop", "applied.pop", recovered.getvalue(), "foreign.pop":
        assert poppack.verify(file, trusted_keys="key.pub", base="plain.pop")
    assert poppack.verify("applied.pop", trusted_keys="other.pub")


def test_python_takes_the_keys_of_the_process(monkeypatch):
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "key.pub")
    assert poppack.safe_open("signed.pop", "numpy").signed_by == [poppack.key_id("key.pub")]
    assert poppack.check_file_for_valid_executable("signed.pop") == 7
    assert poppack.check_file_for_valid_executable("plain.pop") is None
    assert poppack.check_file_for_valid_executable("foreign.pop", trusted_keys="other.pub") == 7
    assert poppack.Reader("plain.pop", allow_unsigned=True).signed_by == []
    shell("poppack export signed.pop -o w.safetensors")
    for name in "plain.pop", "w.safetensors":
        with fails("UNTRUSTED"):
            poppack.safe_open(name, "numpy")
    os.unsetenv("POPPACK_TRUSTED_KEYS")  # As a C++ host would, which os.environ does not see.
    assert poppack.safe_open("w.safetensors", "numpy").signed_by == []


def test_python_recovers_but_keeps_the_damaged_file():
    damage("plain.pop", np.arange(9).tobytes())
    with fails("CONFLICT", "another name"):
        poppack.recover("plain.pop", "plain.pop")
    recovery = poppack.recover("plain.pop", "saved.pop")
    assert recovery.sections_kept == 1 and ['tensor "w"' in loss for loss in recovery.dropped] == [
        True
    ]
    assert poppack.Reader("saved.pop").executable().load() == b"machine code"
    assert poppack.check_file_for_valid_executable("saved.pop") is None
    assert "incomplete" in shell("popinspect saved.pop")
    assert json.loads(shell("popinspect verify --json saved.pop"))["incomplete"]
    shell("popinspect unpack saved.pop -o parts; poppack create new.pop --manifest parts/*.json")
    assert poppack.check_file_for_valid_executable("new.pop") == 7


def test_the_keys_of_the_process_do_not_change_with_its_folder():
    shell("mkdir download; cp foreign.pop signed.pop download; cp other.pub download/key.pub")
    script = "import os, sys, poppack; os.chdir('download'); poppack.verify(sys.argv[1])"
    command = 'POPPACK_TRUSTED_KEYS=key.pub "$@"', sys.executable, "-c", script
    shell(*command, "signed.pop")
    assert "no trusted key" in shell(*command, "foreign.pop", status=1)


@pytest.mark.parametrize("verb", ["repack plain.pop -o", "import w.npy -o", "create"])
def test_an_output_is_neither_the_key_nor_named_for_another_format(verb):
    assert "key" in shell(f"poppack {verb} ./key --signing-key key", status=2)
    assert "another format" in shell(f"poppack {verb} w.safetensors", status=2)
    assert Path("key").read_text().startswith("-----BEGIN") and not Path("w.safetensors").exists()


def test_a_listing_with_keys_gives_the_signer_and_the_whole_size():
    listing = json.loads(shell("popinspect --json signed.pop --key key.pub"))
    assert listing["size"] == Path("signed.pop").stat().st_size
    assert listing["signed_by"] == poppack.key_id("key.pub")
