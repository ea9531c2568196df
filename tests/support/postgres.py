"""A throwaway PostgreSQL server on loopback, from the installed binaries."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import free_port, listening, wait_until


def binaries():
    """The folder of `initdb`, which Debian keeps off the PATH, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def pgbouncer():
    """Debian keeps it in /usr/sbin, which only root has on the PATH."""
    return shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


class Postgres:
    def __enter__(self):
        self.port = free_port()
        self._folder = tempfile.mkdtemp()
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "oddframe", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", self._folder, *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", f"{self._folder}/server.log")

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self, options=""):
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        server = f"postgresql://oddframe@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{server}/{name}"

    @contextmanager
    def pooled(self, url, sessions):
        """The database's URL behind a PgBouncer in transaction mode, which takes its sessions in turn."""
        port = free_port()
        (settings := Path(self._folder, f"pgbouncer-{port}.ini")).write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=oddframe\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([pgbouncer(), "--quiet", settings], user=self._user) as process:
            try:
                wait_until(lambda: listening(port), 30)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                process.kill()
