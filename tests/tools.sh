# shellcheck shell=bash
# Sourced by the project's scripts. Installs a missing tool, saying so, or stops with an error.
#
# Tools that no system package provides go into MEMCX_CACHE, outside the checkout, so that every
# clone shares them.

MEMCX_CACHE=${MEMCX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memcx}
mkdir -p "$MEMCX_CACHE/bin"
PATH=$PATH:$MEMCX_CACHE/bin

say() { printf '== %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# apt_install PACKAGE...: fails if there is no apt-get, or it refuses.
apt_install() {
  local sudo=()
  have apt-get || return 1
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  say "installing $* with apt-get"
  "${sudo[@]}" apt-get update -qq >&2 &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends --no-remove "$@" >&2
}

# need COMMAND [PACKAGE]: a program from the system's packages.
need() {
  have "$1" || apt_install "${2:-$1}" || die "$1 is missing; install the package ${2:-$1}"
}

# need_crate COMMAND VERSION: a program from the crate of that name.
need_crate() {
  have "$1" && return
  say "building $1 $2 into $MEMCX_CACHE"
  cargo install --quiet --locked --root "$MEMCX_CACHE" "$1@$2" || die "could not build $1"
}

# need_conda NAME SPEC...: conda-forge's packages, in $MEMCX_CACHE/NAME.
need_conda() {
  local prefix=$MEMCX_CACHE/$1
  shift
  [ -e "$prefix/.done" ] && return
  have micromamba || die "micromamba is needed to install $*"
  say "installing $* from conda-forge into $prefix"
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2 || die "could not install $*"
  touch "$prefix/.done"
}
