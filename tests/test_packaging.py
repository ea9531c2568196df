import json
import os
import shutil
import site
import subprocess
import sys
import zipfile

import pytest

from tests.support.data import ROOT


def test_the_wheel_holds_every_file_and_migrates_a_database_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    for root in ("agent", "models", "migrations"):
        for path in (ROOT / root).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                assert (tmp_path / "site" / path.relative_to(ROOT / root)).is_file()

    # -S leaves out the .pth file through which an editable install finds the checkout.
    path = os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])
    script = "from oddframe.store.database import Database; Database('sqlite:///new.db', create=True).close()"
    for arguments in (["-c", script], ["-m", "oddframe", "top", "--db", "sqlite:///new.db"]):
        subprocess.run([sys.executable, "-S", *arguments], cwd=tmp_path, env={"PYTHONPATH": path}, check=True)


def test_the_compose_file_is_valid_and_listens_on_loopback_alone():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("needs the docker compose client")
    secrets = {"POSTGRES_PASSWORD": "a", "ODDFRAME_TOKEN": "b"}
    command = [*compose, "-f", ROOT / "docker/compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, env=os.environ | secrets))["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
