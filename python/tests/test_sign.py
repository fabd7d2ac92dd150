import os
import stat
from pathlib import Path

import numpy as np
import pytest
from python_support import fails, shell

import poppack
import poppack.numpy


@pytest.fixture(autouse=True)
def signed_file(in_own_folder):
    poppack.generate_key("key.pem")
    poppack.numpy.save_file({"w": np.arange(1 << 19)}, "plain.pop")
    Path("w.pop").write_bytes(Path("plain.pop").read_bytes())
    poppack.sign_file("w.pop", "key.pem")


def test_every_way_of_loading_takes_keys():
    pem = Path("key.pem.pub").read_bytes()
    loads = [
        poppack.Reader,
        poppack.verify,
        poppack.numpy.load_file,
        lambda path, **keys: poppack.numpy.load(Path(path).read_bytes(), **keys),
        lambda path, **keys: poppack.safe_open(path, "numpy", **keys),
    ]
    for load in loads:
        for keys in ("key.pem.pub", Path("key.pem.pub"), pem, [pem], iter(["key.pem.pub"])):
            load("w.pop", trusted_keys=keys)
        with fails("UNTRUSTED", "not signed"):
            load("plain.pop", trusted_keys=pem)
        with fails("INVALID_ARGUMENT", "empty"):
            load("w.pop", trusted_keys=[])
    assert poppack.numpy.load_file("w.pop", backend="mmap", trusted_keys=pem)["w"][-1] == 524287
    assert len(poppack.Reader("w.pop").sections("signature")) == 1


def test_keys_go_to_and_from_openssl():
    assert stat.S_IMODE(os.stat("key.pem").st_mode) == 0o600
    assert shell("openssl pkey -in key.pem -pubout") == Path("key.pem.pub").read_text()
    shell(
        "openssl genpkey -algorithm ed25519 -out theirs; openssl pkey -in theirs -pubout -out pub"
    )
    assert "no trusted key" in shell("popinspect verify w.pop --key pub", status=1)
    shell("poppack sign w.pop --key - < theirs")
    said = shell("popinspect verify - --key pub < <(cat w.pop)")
    assert said == f"-: OK, signed by a trusted key, {poppack.key_id('pub')}\n"

    payload = bytes(poppack.Reader("w.pop").sections("signature")[0].load())
    Path("message").write_bytes(payload[:96])
    Path("proof").write_bytes(payload[-64:])
    shell("openssl pkeyutl -verify -pubin -inkey key.pem.pub -rawin -in message -sigfile proof")


def test_key_files_are_read_as_people_save_them():
    poppack.generate_key("other.pem")
    ours, other = Path("key.pem.pub").read_bytes(), Path("other.pem.pub").read_bytes()
    for text in (
        b"\xef\xbb\xbf" + ours.replace(b"\n", b"\r\n"),
        ours.rstrip(),
        b"# " + other.replace(b"\n", b"\n# ") + b"\n" + ours,
        b"# retired\n" + other + b"\n# release\n" + ours,
        shell("openssl pkey -pubin -in key.pem.pub -text").encode(),
    ):
        poppack.verify("w.pop", trusted_keys=text)
    poppack.sign_file("w.pop", Path("other.pem").read_bytes() + other)
    for text in (other.rstrip() + ours, ours.replace(b"\n", b" "), ours[:60]):
        with fails("INVALID_ARGUMENT", "damaged"):
            poppack.verify("w.pop", trusted_keys=text)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("popinspect verify w.pop --key key.pem", "private key, where the public one is needed"),
        ("popinspect verify w.pop --key missing", '"missing": cannot read the key'),
        ("popinspect verify w.pop --key ''", "cannot read the key"),
        ("popinspect verify w.pop --key /dev/zero", "over 1 MiB"),
        ("popinspect verify w.pop --key /dev/null", "no key in PEM"),
        ("popinspect extract plain.pop w -o w --key key.pem.pub", "not signed"),
        ("popinspect values plain.pop w --key key.pem.pub", "not signed"),
        ("popinspect unpack plain.pop -o w --key key.pem.pub", "not signed"),
        ("poppack sign w.pop --key key.pem.pub", "public key, where the private one is needed"),
        ('poppack sign w.pop --key="$(cat key.pem)"', "a key given as a file name"),
        ('poppack sign w.pop --key "$(base64 -w0 key.pem)"', "a key given as a file name"),
        ("poppack sign key.pem.pub --key key.pem", "not a Poppack file"),
        ("poppack sign w.pop --key <(openssl genpkey -algorithm ed448)", "ED448, not Ed25519"),
        (
            "poppack sign w.pop --key <(openssl pkey -in key.pem -aes256 -passout pass:abcd)",
            "passphrase",
        ),
        ("poppack keygen key.pem", "File exists"),
        ("touch new.pub; poppack keygen new", "File exists"),
    ],
)
def test_a_slip_with_keys_is_named_and_changes_nothing(command, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    complaint = shell(command, status=1)
    assert cause in complaint
    assert Path("key.pem").read_text().splitlines()[1] not in complaint
    Path("new.pub").unlink(missing_ok=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_tools_carry_a_signature_or_say_that_they_do_not():
    shell("poppack repack w.pop -o small.pop --compress")
    shell("popinspect verify small.pop --key key.pem.pub")
    assert "no longer hold" in shell("poppack merge w.pop -o merged.pop 2>&1")
    shell("poppack repack w.pop -o bare.pop --drop-kind signature; cmp bare.pop plain.pop")
    shell(
        "popinspect unpack w.pop -o parts; poppack create again.pop --manifest parts/manifest.json"
    )
    shell("popinspect diff again.pop plain.pop")
    assert shell("poppack export w.pop -o w.npz 2>&1") == ""
