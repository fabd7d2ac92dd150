"""Signing with a key that Poppack never sees."""

import pickle
import re
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from python_support import fails, shell

import poppack

KEY = ec.generate_private_key(ec.SECP256R1())
PUBLIC = KEY.public_key().public_bytes(
    serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
)
PAGE = Path(__file__).parents[2] / "docs/signatures.md"


def in_der(message):
    return KEY.sign(message, ec.ECDSA(hashes.SHA256()))


def as_r_and_s(message):
    return b"".join(one.to_bytes(32, "big") for one in utils.decode_dss_signature(in_der(message)))


def save(key, data=b"code"):
    with poppack.Writer("a.pop", private_key=key) as out:
        out.add_executable("net", data)


@pytest.mark.parametrize("answer", [in_der, as_r_and_s])
def test_a_function_signs_with_p256(answer):
    point = KEY.public_key().public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint
    )
    # Now and then r or s starts with a zero byte.
    for _ in range(300):
        with poppack.Writer("a.pop", private_key=poppack.Signer(PUBLIC, answer), sync=False):
            pass
        assert poppack.verify("a.pop", trusted_keys=PUBLIC) == point.hex()
    assert poppack.Reader("a.pop", trusted_keys=PUBLIC).signed_by == [poppack.key_id(PUBLIC)]


def test_a_function_that_fails_commits_nothing():
    def unreachable(message):
        raise ConnectionError("no KMS")

    save(None, b"old")
    old = Path("a.pop").read_bytes()
    with pytest.raises(ConnectionError, match="no KMS"):
        save(poppack.Signer(PUBLIC, unreachable))
    with pytest.raises(TypeError, match="returns bytes"):
        save(poppack.Signer(PUBLIC, lambda message: in_der(message).hex()))
    with fails("UNTRUSTED", "not a signature"):
        poppack.sign_file("a.pop", poppack.Signer(PUBLIC, lambda message: in_der(message + b".")))
    assert Path("a.pop").read_bytes() == old
    with pytest.raises(TypeError, match="not pickled"):
        pickle.dumps(poppack.Signer(PUBLIC, in_der))


@pytest.mark.parametrize(
    "make",
    [
        "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256",
        "openssl ecparam -name prime256v1 -genkey",
    ],
)
def test_p256_keys_are_read_as_openssl_writes_them(make):
    shell(f"{make} >key; openssl ec -in key -pubout -out whole")
    shell("openssl ec -in key -pubout -conv_form compressed -out short")
    save("key")
    assert poppack.verify("a.pop", trusted_keys="short") == poppack.key_id("whole")
    with fails("INVALID_ARGUMENT", "passphrase"):
        save(shell("openssl ec -in key -aes256 -passout pass:abcd").encode())
    with fails("INVALID_ARGUMENT", "secp384r1, not Ed25519 or ECDSA P-256"):
        save(shell("openssl ecparam -name secp384r1 -genkey").encode())


@pytest.fixture
def hsm(monkeypatch):
    Path("tokens").mkdir()
    Path("hsm.conf").write_text(f"directories.tokendir = {Path('tokens').absolute()}\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(Path("hsm.conf").absolute()))
    monkeypatch.setenv("MODULE", "/usr/lib/softhsm/libsofthsm2.so")
    monkeypatch.setenv("PIN", "1234")
    shell("softhsm2-util --init-token --free --label test --pin $PIN --so-pin 5678")


def test_softhsm_signs_with_the_command_of_the_manual(hsm):
    shell("pkcs11-tool --module $MODULE --id 01 --pin $PIN --keypairgen --key-type EC:prime256v1")
    (example,) = re.findall(r"^```console\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    shell(example)
    assert poppack.verify("net.pop", trusted_keys="hsm.pub") == poppack.key_id("hsm.pub")

    before = Path("net.pop").read_bytes()
    assert "the signing command: it failed" in shell(f"PIN=0000; {example}", status=1)
    assert Path("net.pop").read_bytes() == before


def test_softhsm_signs_with_ed25519(hsm):
    poppack.generate_key("key")
    shell("softhsm2-util --import key --token test --label ed --id 02 --pin $PIN; rm key")
    save(None)
    command = "pkcs11-tool --module $MODULE --pin $PIN --id 02 --sign -m EDDSA"
    shell('poppack sign a.pop --signing-command "$1" --public-key key.pub', command)
    assert poppack.verify("a.pop", trusted_keys="key.pub") == poppack.key_id("key.pub")
