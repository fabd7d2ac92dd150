import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import servers
from python_support import fails, shell
from relay import Message, answering, forward

import poppack
from poppack import Credentials, Url
from poppack.numpy import load_file, save, save_file

WEIGHTS = np.random.default_rng(1).random(5 << 20)
EXPIRED = Message(400, body=b"<Error><Code>ExpiredToken</Code><Token-0>hush</Token-0></Error>")


@pytest.fixture(scope="module")
def web():
    with servers.web_and_redis() as variables:
        save_file({"w": WEIGHTS}, Path(variables["HTTP_ROOT"], "w.pop"))
        yield variables


def bearer(token, **more):
    return Credentials(headers={"Authorization": f"Bearer {token}"}, **more)


class Gate:
    """Lets requests with the current token through to nginx."""

    def __init__(self, web):
        self.web, self.token, self.refusals, self.passed = web, "hush1", 0, 0

    def __call__(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            self.refusals += 1
            return Message(401)
        self.passed += 1
        return forward(request, self.web["HTTP_URL"])


def test_a_refusal_in_the_middle_of_a_load_asks_the_provider_once(web):
    gate, asked = Gate(web), []
    with answering(gate) as url:
        provider = lambda refused: asked.append(refused) or bearer(gate.token)  # noqa: E731
        tensor = poppack.Reader(Url(url + "/w.pop", provider)).tensor("w")
        gate.token = "hush2"
        assert np.array_equal(tensor.numpy(), WEIGHTS)
    assert asked == [False, True]


def test_credentials_are_renewed_before_they_expire(web):
    gate = Gate(web)
    with answering(gate) as url:
        provider = lambda _: bearer(gate.token, expires=time.time() + 2)  # noqa: E731
        tensor = poppack.Reader(Url(url + "/w.pop", provider)).tensor("w")
        time.sleep(1.1)
        gate.token = "hush2"
        tensor.load()
    assert gate.refusals == 0


def test_a_provider_may_fail_while_its_last_answer_holds(web, caplog):
    gate = Gate(web)
    answers = [bearer(gate.token, expires=time.time() + 8)]
    with answering(gate) as url:
        tensor = poppack.Reader(Url(url + "/w.pop", lambda _: answers.pop())).tensor("w")
        time.sleep(4.1)
        tensor.read_into(bytearray(8), 1 << 21)
    assert "will soon expire: the provider raised IndexError" in caplog.text


@pytest.mark.parametrize("raised", [KeyError, KeyboardInterrupt])
def test_a_provider_that_fails_after_its_answer_has_expired_fails_the_load(web, raised):
    def provider(refused):
        if is_broken:
            raise raised("hush")
        return bearer("hush1", expires=0)

    is_broken = False
    with answering(Gate(web)) as url:
        tensor = poppack.Reader(Url(url + "/w.pop", provider)).tensor("w")
        is_broken = True
        with fails("IO", "raised KeyError$") if raised is KeyError else pytest.raises(raised):
            tensor.read_into(bytearray(8), 1 << 21)


def test_a_token_is_tried_once_and_is_shown_nowhere(web):
    gate = Gate(web)
    with answering(gate) as url:
        wrong = Url(url + "/w.pop?hush", bearer("hush"))
        with pytest.raises(PermissionError) as caught:
            load_file(wrong)
        assert gate.refusals == 1
        said = f"{caught.value} {wrong} {bearer('hush')}"
        for headers in (
            {"A": "hush\r\nB: c"},
            {"Bearer hush": "x"},
            {"Range": "hush"},
            {"A": b"hush"},
        ):
            with pytest.raises((poppack.Error, TypeError)) as caught:
                load_file(Url(url + "/w.pop", Credentials(headers=headers)))
            said += str(caught.value)
        with pytest.raises(ZeroDivisionError):
            load_file(Url(url + "/w.pop", lambda _: 1 / 0))
    assert "hush" not in said and gate.refusals == 1
    for secret in (wrong, bearer("hush")):
        with pytest.raises(TypeError, match="not pickled"):
            pickle.dumps(secret)


def test_a_header_does_not_follow_a_redirect_elsewhere(web):
    seen = []
    with answering(lambda one: seen.append(one) or forward(one, web["HTTP_URL"])) as other:
        secret = Credentials(headers={"X-Api-Key": "hush"})
        load_file(Url(f"{web['HTTP_URL']}/to-query/?{other}/w.pop", secret))
    assert seen and "hush" not in repr(seen)


def test_the_tools_and_the_cache_take_headers_from_a_file(web, monkeypatch, caplog):
    gate = Gate(web)
    with answering(gate) as url:
        monkeypatch.setenv("POPPACK_REMOTE_HEADERS", "Authorization: Bearer hush")
        complaint = shell('popinspect "$1/w.pop"', url, status=1)
        assert "no such file" in complaint and "hush" not in complaint
        monkeypatch.setenv("POPPACK_REMOTE_HEADERS", "headers")
        lines = f"\ufeff# ours\r\n\r\n{url}/ Authorization: Bearer {{}}\r\n"
        lines += "http://127.0.0.1:1 Authorization: no\r\n"
        Path("headers").write_text(lines.format("hush1"))
        shell('popinspect "$1/w.pop"', url)
        cache = poppack.Cache("a", remote=url, trust_remote=True)
        cache.put({"k": 1}, b"one")
        gate.token = "hush2"
        Path("headers").write_text(lines.format("hush2"))
        cache.put({"k": 2}, b"two")
        other = poppack.Cache("b", remote=Url(url, bearer("hush2")), trust_remote=True)
        assert other.get({"k": 2}).binary == b"two"
        assert not caplog.records
        Path("headers").write_text("Authorization: Bearer hush")
        complaint = shell('popinspect "$1/w.pop"', url, status=1)
    assert "POPPACK_REMOTE_HEADERS: line 1" in complaint and "hush" not in complaint


@pytest.fixture
def keyless(s3, monkeypatch):
    """Gives the secret key, which the environment then lacks."""
    s3.put_object(Bucket="models", Key="k.pop", Body=save({"w": WEIGHTS}))
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    return secret


def test_a_credential_process_is_run_again_when_a_key_expires_during_an_upload(
    keyless, monkeypatch
):
    def offer(key):
        answer = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": keyless}
        Path("answer").write_text(
            json.dumps(answer | {"Expiration": "2199-01-01T00:00:00.5+01:00"})
        )

    def expire_at_part_three(request):
        if "partNumber=3" in request.path and not expired:
            offer("spare")
            expired.append("builder/")
        refused = any(key in request.headers["authorization"] for key in expired)
        return EXPIRED if refused else forward(request, server)

    server, expired = os.environ["AWS_ENDPOINT_URL"], []
    offer("builder")
    monkeypatch.setenv(
        "POPPACK_AWS_CREDENTIAL_PROCESS", f"cd {Path.cwd()}; echo >> runs; cat answer"
    )
    with answering(expire_at_part_three) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        save_file({"w": WEIGHTS}, "s3://models/expiring.pop")
        assert np.array_equal(load_file("s3://models/expiring.pop")["w"], WEIGHTS)
        load_file("s3://models/k.pop")
    assert expired and Path("runs").read_text() == "\n\n"


@pytest.mark.parametrize("minutes_left", [-10, 20])
@pytest.mark.parametrize(
    ("hours", "ending"),
    [(0, "Z"), (0, ""), (0, "UTC"), (0, ".123456+00:00"), (5.5, "+05:30"), (-8, ".5-0800")],
)
def test_a_credential_process_is_run_again_only_after_its_expiration(
    web, monkeypatch, hours, ending, minutes_left
):
    local = time.gmtime(time.time() + 60 * minutes_left + 3600 * hours)
    end = time.strftime("%Y-%m-%dT%H:%M:%S", local) + ending
    answer = {"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": end}
    Path("answer").write_text(json.dumps(answer))
    command = f"cd '{Path.cwd()}'; echo >> runs; cat answer"
    monkeypatch.setenv("POPPACK_AWS_CREDENTIAL_PROCESS", command)
    monkeypatch.setenv("AWS_ENDPOINT_URL", web["HTTP_URL"])
    for _ in range(2):
        poppack.Reader("s3://no-etag/w.pop")
    assert (Path("runs").read_text() == "\n") == (minutes_left > 0)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("exit 3 # hush", "failed with the status 3"),
        ("echo hush", "must print JSON"),
        ("yes hush", "over 1 MiB"),
        (
            """echo '{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b",
                      "Expiration": "hush"}'""",
            "Expiration",
        ),
    ],
)
def test_a_credential_process_that_fails_is_named(web, monkeypatch, command, cause):
    monkeypatch.setenv("AWS_ENDPOINT_URL", web["HTTP_URL"])
    monkeypatch.setenv("POPPACK_AWS_CREDENTIAL_PROCESS", command)
    with fails("IO", f"^(?!.*hush).*POPPACK_AWS_CREDENTIAL_PROCESS: .*{cause}"):
        poppack.Reader("s3://models/k.pop")


def test_a_profile_is_read_only_if_that_is_asked(keyless):
    keys = f"aws_access_key_id = builder\naws_secret_access_key = {keyless}\n"
    Path("AWS_SHARED_CREDENTIALS_FILE").write_text(f"[default]\n{keys}[work]\n{keys}")
    with fails("IO", "access denied"):
        poppack.Reader("s3://models/k.pop")
    url = Url("s3://models/k.pop", poppack.AwsCredentials("work"))
    assert np.array_equal(load_file(url)["w"], WEIGHTS)
    pickled = pickle.dumps(url)
    assert b"hush" not in pickled and poppack.Reader(pickle.loads(pickled)).tensor("w")


def test_a_container_role_comes_through_botocore(keyless, monkeypatch):
    url = Url("s3://models/k.pop", poppack.AwsCredentials())
    with pytest.raises(PermissionError, match="finds no AWS credentials"):
        poppack.Reader(url)
    role = {"AccessKeyId": "builder", "SecretAccessKey": keyless, "Token": ""}
    body = json.dumps(role | {"Expiration": "2199-01-01T00:00:00Z"}).encode()
    with answering(lambda _: Message(200, body=body)) as agent:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent)
        assert poppack.Reader(url).tensor("w")


@pytest.mark.parametrize("places", [["folder"], ["bundle"], []])
def test_the_systems_certificates_count_wherever_they_are(web, places):
    launcher = servers.trusting_as_the_system(web["HTTPS_CERTIFICATE"], ".", places)
    if subprocess.run([*launcher, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no private mounts")
    script = "import sys, poppack; poppack.verify(sys.argv[1])"
    command = [*launcher, sys.executable, "-c", script, web["HTTPS_URL"] + "/w.pop"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 if places else "TLS" in done.stderr
