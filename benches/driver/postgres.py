"""PostgreSQL 18's own allocator, reached through an extension in a single-user backend."""

import os
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from .measure import Program, output

FUNCTIONS = ["replay(text, int)", "cycle(bool, int, int)"]

# PostgreSQL refuses to run as root.
USER = 65534 if os.getuid() == 0 else None


class Unavailable(Exception):
    """Says why PostgreSQL cannot be measured."""


class Postgres:
    """A new cluster in a temporary folder. It opens no socket."""

    def __init__(self, folder: Path) -> None:
        prefix = os.environ.get("PG_PREFIX")
        pg_config = shutil.which(f"{prefix}/bin/pg_config" if prefix else "pg_config")
        if pg_config is None:
            raise Unavailable(f"{prefix} has no bin/pg_config" if prefix else "no pg_config found")
        self.version = output(pg_config, "--version").strip()
        if not self.version.startswith("PostgreSQL 18"):
            raise Unavailable(f"{pg_config} is for {self.version}")
        programs, headers = output(pg_config, "--bindir", "--includedir-server").splitlines()
        if not (Path(programs, "postgres").exists() and Path(headers, "postgres.h").exists()):
            raise Unavailable(f"{pg_config} comes without the server or its headers")

        self._folder, self._postgres = folder, f"{programs}/postgres"
        self._one_backend = threading.Lock()
        folder.mkdir()
        # Some builds' headers want this file, which glibc 2.26 dropped.
        (folder / "xlocale.h").touch()
        library = folder / "replay.so"
        output("gcc", "-O2", "-Wall", "-D_GNU_SOURCE", "-fPIC", "-fno-plt", "-shared",
               "-idirafter", folder, f"-I{headers}", "-o", library, "postgres/replay.c")
        if USER is not None:
            for path in folder, library:
                os.chown(path, USER, USER)
        try:
            output(f"{programs}/initdb", "-D", "data", "-U", "bench", "-N", "--no-locale",
                   user=USER, cwd=str(folder))
        except PermissionError as error:
            raise Unavailable(f"under root it runs as user {USER}: {error}") from error
        for function in FUNCTIONS:
            self._single([], f"CREATE FUNCTION {function} RETURNS void AS '{library}' LANGUAGE c")

    def _single(self, prefix: Sequence[str], statement: str) -> str:
        with self._one_backend:
            text = output(*prefix, self._postgres, "--single", "-D", "data", "-F",
                          "-c", "exit_on_error=on", "-c", "shared_buffers=8MB", "postgres",
                          stdin=statement + "\n", user=USER, cwd=str(self._folder))
        return " ".join(line[2:] for line in text.splitlines() if line.startswith("@@"))

    def replay(self, trace: Path, passes: int) -> Program:
        return lambda prefix: self._single(prefix, f"SELECT replay('{trace}', {passes})")

    def cycle(self, cached: bool, size: int, n: int) -> Program:
        return lambda prefix: self._single(prefix, f"SELECT cycle({cached}, {size}, {n})")
