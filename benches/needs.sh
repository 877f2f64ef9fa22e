# shellcheck shell=bash
# Sourced from this folder by `run` and `check`. Installs what the benchmarks need, if it is missing.

# shellcheck source=tests/tools.sh
. ../tests/tools.sh

need gcc
need pkg-config
need python3
need valgrind

# need_library NAME PACKAGE: a C library that can be linked with -lNAME.
need_library() {
  [ -e "$(gcc -print-file-name="lib$1.so")" ] || apt_install "$2" ||
    die "lib$1 is missing; install the package $2"
}

need_library talloc libtalloc-dev
need_library apr-1 libapr1-dev
