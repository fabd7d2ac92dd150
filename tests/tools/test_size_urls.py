"""`size`, `diff` and the trimming of fatbins take URLs."""

import json
import struct
import zipfile
from pathlib import Path

import servers


def fatbin_of(*archs):
    images = b""
    for arch in archs:
        ptx = f".version 8.0\n.target sm_{arch}\n.entry for_{arch}() {{}}".encode().ljust(64, b"\0")
        images += struct.pack("<2HIQ12xI32x", 1, 0x101, 64, len(ptx), arch) + ptx
    return struct.pack("<I2HQ", 0xBA55ED50, 1, 16, len(images)) + images


def test_a_url_gives_what_its_file_does(sh):
    with servers.web_and_redis() as web:
        root, url = Path(web["HTTP_ROOT"]), web["HTTP_URL"]
        (root / "k.fatbin").write_bytes(fatbin_of(80, 90))
        (root / "big.fatbin").write_bytes(fatbin_of(75) + bytes(9 << 20) + fatbin_of(100))
        with zipfile.ZipFile(root / "k.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
            wheel.write(root / "big.fatbin", "big.fatbin")
        sh(f"cd {root}; poppack create k.pop --executable k=k.fatbin --executable big=big.fatbin")
        for name, kernels in (("k.fatbin", 2), ("k.whl", 2), ("k.pop", 4)):
            local = json.loads(sh(f"popinspect size --json {root}/{name}"))
            remote = json.loads(sh(f"popinspect size --json {url}/{name}"))
            assert len(remote["kernels"]) == kernels
            assert remote | {"file": ""} == local | {"file": ""}

        sh(f"poppack repack {url}/k.fatbin -o 90.fatbin --device sm_90")
        assert Path("90.fatbin").read_bytes() == fatbin_of(90)
        assert "- kernel for_80" in sh(f"popinspect diff {url}/k.fatbin 90.fatbin", 1)
        sh("poppack create 90.pop --executable k=90.fatbin")
        assert "kernel" not in sh(f"popinspect diff {url}/k.pop 90.pop", 1)
        assert "- kernel for_80" in sh(f"popinspect diff {url}/k.pop 90.pop --code", 1)
