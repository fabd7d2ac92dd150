"""Real servers on loopback. Each gives the variables that say how to reach it.

As a program, it runs its arguments as a command with all but the S3 server around it.
"""

import contextlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from faulty import faulty

HERE = Path(__file__).resolve().parent
WEED = shutil.which("weed", path=f"{HERE.parents[1]}/build/seaweedfs/bin:{os.environ['PATH']}")
# Where tools/dev unpacks nginx and Redis. Without that, the system's are used.
UNPACKED = HERE.parents[1] / "build/servers"
SYSTEM = UNPACKED if UNPACKED.exists() else Path("/")


def program_called(name):
    return shutil.which(name, path=f"{SYSTEM}/usr/sbin:{os.environ['PATH']}") or name


def is_outside_setting(name):
    """Whether this variable could send a test to a server that is not its own."""
    return name.startswith(("AWS_", "HF_", "HUGGING_FACE_", "POPPACK_")) or name.lower().endswith(
        "_proxy"
    )


def free_ports(count):
    """Below those that the system hands out, so that no client takes one meanwhile."""
    ports = []
    while len(ports) < count:
        address = ("127.0.0.1", random.randrange(15000, 32000))
        # A server may take seconds to listen. The UDP port of the same number stays bound until
        # this process ends, so that tests running beside it choose another.
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with claim, socket.socket() as trial, contextlib.suppress(OSError):
            claim.bind(address)
            trial.bind(address)
            claim.detach()
            ports.append(address[1])
    return ports


@contextlib.contextmanager
def running(command, folder, port):
    log = folder / f"{Path(command[0]).name}.out"
    with log.open("w") as out:
        server = subprocess.Popen([str(w) for w in command], cwd=folder, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as trial:
                if trial.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.01)
        yield
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def nginx(folder):
    port, other, tls = free_ports(3)
    settings = (HERE / "nginx.conf").read_text()
    values = {"PORT": port, "OTHER_PORT": other, "TLS_PORT": tls, "SYSTEM": SYSTEM}
    for name, value in values.items():
        settings = settings.replace(f"@{name}@", str(value))
    (folder / "nginx.conf").write_text(settings)
    (folder / "users").write_text("reader:{PLAIN}hush/hush\n")
    (folder / "files").mkdir()
    certify = (
        "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out certificate.pem -days 2"
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    program = program_called("nginx")
    with running([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder, port):
        yield {
            "HTTP_URL": f"http://127.0.0.1:{port}",
            "HTTPS_URL": f"https://127.0.0.1:{tls}",
            "HTTPS_CERTIFICATE": str(folder / "certificate.pem"),
            "HTTP_ROOT": str(folder / "files"),
            "HTTP_LOG": str(folder / "requests.log"),
        }


@contextlib.contextmanager
def redis(folder, port=None):
    """With the certificate of an nginx in the same folder, it also speaks TLS."""
    any_port, tls = free_ports(2)
    port = port or any_port
    command = [program_called("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    command += ["--requirepass", "hush", "--user", "reader", "on", ">hush", "~*", "+get"]
    if (folder / "certificate.pem").exists():
        command += [
            "--tls-port",
            tls,
            "--tls-cert-file",
            "certificate.pem",
            "--tls-key-file",
            "key.pem",
        ]
        command += ["--tls-ca-cert-file", "certificate.pem", "--tls-auth-clients", "optional"]
    with running(command, folder, port):
        yield {
            "REDIS_URL": f"redis://:hush@127.0.0.1:{port}",
            "REDISS_URL": f"rediss://:hush@127.0.0.1:{tls}",
        }


@contextlib.contextmanager
def s3(folder, volume_mib=64):
    """SeaweedFS, which checks signatures. It has no bucket yet. "spare" is a second key id."""
    key = {"accessKey": "builder", "secretKey": "hush+hush/hush"}
    identity = {
        "name": "builder",
        "credentials": [key, key | {"accessKey": "spare"}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [WEED, "server", "-s3", "-s3.config=s3.json", "-dir=.", "-ip=127.0.0.1"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false"]
    command += [f"-master.volumeSizeLimitMB={volume_mib}"]
    command += ["-master.peers=none", "-volume.max=32", "-volume.minFreeSpace=100MiB"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    with running(command, folder, ports["s3.port"]):
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": key["accessKey"],
            "AWS_SECRET_ACCESS_KEY": key["secretKey"],
        }
    for port in ports.values():
        for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            leftover.unlink()


def trusting_as_the_system(certificate, folder, places=("bundle", "folder")):
    """Gives a prefix for a command that sees its own /etc/ssl/certs, with this certificate."""
    copy = Path(tempfile.mkdtemp(dir=folder)) / "certs"
    shutil.copytree("/etc/ssl/certs", copy, ignore_dangling_symlinks=True)
    text = Path(certificate).read_text()
    if "bundle" in places:
        with (copy / "ca-certificates.crt").open("a") as bundle:
            bundle.write(text)
    if "folder" in places:
        name = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", certificate])
        (copy / f"{name.decode().strip()}.0").write_text(text)
    script = 'mount --bind "$0" /etc/ssl/certs && exec env -u CURL_CA_BUNDLE -u SSL_CERT_FILE "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(copy)]


@contextlib.contextmanager
def web_and_redis():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with nginx(folder) as web, redis(folder) as cache, faulty(folder / "files") as unsound:
            yield web | cache | unsound


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    inherited = {name: value for name, value in os.environ.items() if not is_outside_setting(name)}
    with web_and_redis() as variables:
        status = subprocess.run(sys.argv[1:], env=inherited | variables).returncode
    sys.exit(status)
