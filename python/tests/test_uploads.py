import contextlib
import hashlib
import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import servers
from python_support import fails, shell
from relay import Message, answering, forward, slow_link

import poppack
from poppack.numpy import load_file, save, save_file

TENSORS = {"w": np.random.default_rng(1).random(5 << 20)}


def stored(s3, key):
    return s3.get_object(Bucket="models", Key=key)["Body"].read()


def unfinished(s3, key):
    return s3.list_multipart_uploads(Bucket="models", Prefix=key).get("Uploads", [])


@contextlib.contextmanager
def meddling(monkeypatch, answer):
    """`answer` gets each request, and a function that passes one on."""
    server = os.environ["AWS_ENDPOINT_URL"]
    with answering(lambda one: answer(one, lambda each: forward(each, server))) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        yield


@pytest.mark.parametrize("size", [0, (8 << 20) - 4096, 8 << 20, (16 << 20) - 4096, 40 << 20])
def test_an_object_has_the_bytes_of_the_file(s3, size):
    tensors = {"w": TENSORS["w"].view(np.uint8)[:size]}
    key = f"a b/é+%41&=?#{size}.pop"
    save_file(tensors, f"s3://models/{key}")
    assert stored(s3, key) == save(tensors)


def test_parts_go_together_with_checksums_while_the_file_is_written(s3, monkeypatch):
    together, parts = threading.Barrier(3, timeout=60), []

    def watch(request, send):
        if "partNumber" in request.path:
            parts.append(
                hashlib.sha256(request.body).hexdigest() == request.headers["x-amz-content-sha256"]
            )
            if len(parts) <= 3:
                together.wait()
        return send(request)

    with meddling(monkeypatch, watch), poppack.Writer("s3://models/early.pop") as out:
        for name in "abc":
            out.add_tensor(name, TENSORS["w"])
        assert (
            len(parts) >= 3 and not s3.list_objects_v2(Bucket="models", Prefix="early")["KeyCount"]
        )
    assert len(parts) == 16 and all(parts) and not together.broken


def test_trouble_on_the_way_is_ridden_out(s3, monkeypatch):
    faults = {
        "partNumber=1&",
        "partNumber=2&",
        "partNumber=3&",
        "partNumber=4&",
        "?uploadId",
        "?uploadId=",
    }

    def spoil(request, send):
        fault = min((one for one in faults if one in request.path), default=None)
        faults.discard(fault)
        match fault:
            case "partNumber=1&":
                return None
            case "partNumber=2&":
                # S3's answer to a part that was damaged on its way. SeaweedFS does not look.
                return Message(400, body=b"<Error><Code>XAmzContentSHA256Mismatch</Code></Error>")
            case "partNumber=3&":
                return Message(503, body=b"<Error><Code>SlowDown</Code></Error>")
            case "partNumber=4&":
                return send(request) and None
            case "?uploadId":
                return Message(200, body=b"  <Error><Code>InternalError</Code></Error>")
            case "?uploadId=":
                return Message(200, body=b"   ")
        return send(request)

    with meddling(monkeypatch, spoil):
        save_file(TENSORS, "s3://models/troubled.pop")
    assert not faults and stored(s3, "troubled.pop") == save(TENSORS)


@pytest.mark.parametrize(("place", "status"), [("partNumber=3", 403), ("?uploadId", 200)])
def test_a_failure_leaves_the_old_object_and_no_parts(s3, monkeypatch, place, status):
    s3.put_object(Bucket="models", Key="kept.pop", Body=b"old")

    def refuse(request, send):
        if place in request.path and request.start != "DELETE":
            return Message(status, body=b"<Error><Code>AccessDenied</Code></Error>")
        return send(request)

    with meddling(monkeypatch, refuse), fails("IO", "^s3://models/kept.pop: .*AccessDenied"):
        save_file(TENSORS, "s3://models/kept.pop")
    assert stored(s3, "kept.pop") == b"old" and not unfinished(s3, "kept.pop")


def test_a_writer_that_is_not_closed_aborts(s3):
    with pytest.raises(KeyError), poppack.Writer("s3://models/left.pop") as out:
        out.add_tensor("w", TENSORS["w"])
        assert unfinished(s3, "left.pop")
        raise KeyError
    assert not unfinished(s3, "left.pop")


def test_a_pause_of_the_writer_is_not_taken_for_a_silent_server(s3, monkeypatch):
    monkeypatch.setenv("POPPACK_REMOTE_TIMEOUT", "4")
    monkeypatch.setenv("POPPACK_REMOTE_RETRIES", "0")
    with poppack.Writer("s3://models/paused.pop") as out:
        out.add_tensor("a", TENSORS["w"][: 2 << 20])
        time.sleep(4.1)
        out.add_tensor("b", TENSORS["w"][: 1 << 20])
    poppack.verify("s3://models/paused.pop")


def test_every_output_of_the_tools_may_be_a_url(s3):
    save_file(TENSORS, "w.pop")
    shell(
        """at=s3://models/tools
        poppack create $at/a.pop --opaque sh=/bin/sh; poppack merge $at/a.pop w.pop -o $at/a.pop
        poppack repack $at/a.pop -o $at/b.pop --compress; poppack recover $at/b.pop -o $at/c.pop
        popinspect diff $at/a.pop $at/c.pop; popinspect extract $at/c.pop sh -o $at/sh
        popinspect unpack $at/c.pop -o $at/parts; poppack export w.pop -o $at/w.npy
        poppack export w.pop -o w.npy; poppack import w.npy -o $at/d.pop
        popinspect verify $at/d.pop"""
    )
    assert (
        stored(s3, "tools/sh") == stored(s3, "tools/parts/0000-sh") == Path("/bin/sh").read_bytes()
    )
    assert stored(s3, "tools/w.npy") == Path("w.npy").read_bytes()
    assert "does not end in /" in shell("poppack repack w.pop -o s3://models/tools/", status=2)


def test_memory_does_not_grow_with_the_file(monkeypatch):
    started, ended = b"<UploadId>1</UploadId>", b"<CompleteMultipartUploadResult>"
    with answering(lambda _: Message(200, headers={"etag": "1"}, body=started + ended)) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        shell(
            "head -c 600M /dev/zero |"
            "command time -f %M -o peak poppack create s3://a/b --opaque z=-"
        )
    assert int(Path("peak").read_text()) < 128 << 10


def test_a_redirect_to_a_login_page_is_no_success(monkeypatch):
    def log_in(request):
        return (
            Message(200)
            if "login" in request.path
            else Message(302, headers={"location": "/login"})
        )

    with answering(log_in) as url, fails("IO", "HTTP 302"):
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        save_file({}, "s3://a/b")


def test_https_gets_one_put_even_over_a_slow_link(monkeypatch):
    tensors = {"w": TENSORS["w"][: 1 << 19]}
    with servers.web_and_redis() as web, slow_link(web["HTTPS_URL"], 1_500_000) as slow:
        monkeypatch.setenv("CURL_CA_BUNDLE", web["HTTPS_CERTIFICATE"])
        monkeypatch.setenv("POPPACK_REMOTE_TIMEOUT", "1.5")
        save_file(tensors, slow + "/up/w.pop")
        assert Path(web["HTTP_ROOT"], "up/w.pop").read_bytes() == save(tensors)
        assert np.array_equal(load_file(web["HTTPS_URL"] + "/up/w.pop")["w"], tensors["w"])
        assert Path(web["HTTP_LOG"]).read_text().count("|PUT|") == 1
        with fails("IO", r"/small/w.pop\?\.\.\.: it is too large"):
            save_file(tensors, web["HTTPS_URL"] + "/small/w.pop?hush")


def test_an_upload_is_signed_in_its_one_pass(s3):
    poppack.generate_key("key")
    with poppack.Writer("s3://models/signed.pop", private_key="key") as out:
        out.add_tensor("w", TENSORS["w"])
    assert poppack.verify(stored(s3, "signed.pop"), trusted_keys="key.pub")


def test_a_delta_never_replaces_its_base_under_another_name(s3):
    weights, place = {"w": np.arange(1000)}, {"Bucket": "models", "Key": "base.pop"}
    save_file(weights, "s3://models/base.pop")
    whole = stored(s3, "base.pop")
    for base in s3.generate_presigned_url("get_object", place), whole:
        with fails("INVALID_ARGUMENT", "its own base"):
            save_file(weights, "s3://models/base.pop", base=base)
    assert stored(s3, "base.pop") == whole
    for _ in range(2):
        save_file(weights, "s3://models/delta-of-base.pop", base="s3://models/base.pop")


def test_recover_and_unpack_replace_nothing_that_would_be_lost(s3):
    whole = save({"a": np.arange(9), "b": np.arange(1000)})
    s3.put_object(Bucket="models", Key="cut.pop", Body=whole[:2000])
    with fails("CONFLICT", "another name"):
        poppack.recover("s3://models/cut.pop", "s3://models/cut.pop")
    Path("whole.pop").write_bytes(whole)
    shell("popinspect unpack whole.pop -o s3://models/unpacked-twice")
    assert "exists" in shell("popinspect unpack whole.pop -o s3://models/unpacked-twice", status=1)


@pytest.mark.parametrize("size", [9, 2 << 20])
@pytest.mark.parametrize("verb", ["repack", "merge", "recover"])
def test_a_rewrite_in_place_never_undoes_a_save_that_comes_between(s3, monkeypatch, verb, size):
    def save_between(request, send):
        if (
            request.start == ("POST" if "?uploadId" in request.path else "PUT")
            and "partNumber" not in request.path
        ):
            s3.put_object(Bucket="models", Key="between.pop", Body=b"later")
        return send(request)

    command = f"poppack {verb} s3://models/between.pop -o s3://models/between.pop"
    save_file({"w": TENSORS["w"][:size]}, "s3://models/between.pop")
    shell(command)
    with meddling(monkeypatch, save_between):
        assert "would lose that change" in shell(command, status=1)
    assert stored(s3, "between.pop") == b"later" and not unfinished(s3, "between.pop")
