"""Builds the wheel, with nothing to download.

pip calls `build_wheel`, which compiles the C library against this system's libraries. As a program,
it packs a library that is built already: build_backend.py FOLDER LIBRARY [NOTICES].
"""

import base64
import hashlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent


def project_version() -> str:
    text = (PROJECT / "CMakeLists.txt").read_text(encoding="utf-8")
    return str(re.findall(r"project\(feedlog VERSION (\S+)", text)[0])


def record_of(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(folder: Path, library: Path, system: str, licences: list[Path]) -> str:
    version = project_version()
    tag = f"py3-none-{system}_{platform.machine()}"
    info = f"feedlog-{version}.dist-info"
    sources = [*sorted((HERE / "feedlog").glob("*.py")), HERE / "feedlog/py.typed"]
    files = {f"feedlog/{path.name}": path.read_bytes() for path in sources}
    files["feedlog/libfeedlog.so.0"] = library.read_bytes()
    for path in [PROJECT / "LICENSE", *licences]:
        files[f"{info}/licenses/{path.name}"] = path.read_bytes()
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: feedlog\nVersion: {version}\n"
        "Summary: A durable event feed in one file\nLicense: MIT\nRequires-Python: >=3.10\n"
    ).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: feedlog\nRoot-Is-Purelib: false\nTag: {tag}\n"
    ).encode()
    records = "".join(record_of(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{records}{info}/RECORD,,\n".encode()

    wheel_name = f"feedlog-{version}-{tag}.whl"
    with zipfile.ZipFile(folder / wheel_name, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory() as build:
        subprocess.run(["cmake", "-S", PROJECT, "-B", build, "-DFEEDLOG_BUILD_HTTP=OFF"],
                       check=True)
        subprocess.run(["cmake", "--build", build, "--target", "feedlog_c",
                        "--parallel", str(os.cpu_count() or 1)], check=True)
        return write_wheel(Path(wheel_directory), Path(build, "lib/libfeedlog.so.0"), "linux", [])


if __name__ == "__main__":
    # Only a library that holds its dependencies has notices. It needs this glibc, and nothing else.
    notices = [Path(name) for name in sys.argv[3:]]
    glibc = platform.libc_ver()[1].replace(".", "_")
    write_wheel(Path(sys.argv[1]), Path(sys.argv[2]),
                f"manylinux_{glibc}" if notices else "linux", notices)
