# shellcheck shell=bash
# Sourced by the project's scripts. Installs a missing tool, saying so, or stops with an error.
#
# Tools that no system package provides go into MEMCX_CACHE, outside the checkout, so that every
# clone shares them.

MEMCX_CACHE=${MEMCX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memcx}
mkdir -p "$MEMCX_CACHE/bin"
PATH=$PATH:$MEMCX_CACHE/bin

# For rustc, clippy and rustdoc. Each release of those has new lints, and some are errors by default,
# so only CI fails on a lint.
# shellcheck disable=SC2034 # The scripts that source this one use it.
if [ "${CI:-}" = true ]; then
  LINT_FLAGS=(-D warnings)
else
  LINT_FLAGS=(--cap-lints warn)
fi

# The exit status of `not_run`.
NOT_RUN=77

say() { printf '== %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# not_run REASON: gives up on a check whose tool cannot be had. tests/run names a file for the reason,
# and puts it in the summary.
not_run() {
  printf 'not run: %s\n' "$*" >&2
  printf '%s\n' "$*" >"${MEMCX_NOT_RUN_FILE:-/dev/null}"
  exit $NOT_RUN
}

have() { command -v "$1" >/dev/null 2>&1; }

# take_turn NAME: waits until no other step is installing that, and keeps them waiting until this
# subshell ends.
take_turn() {
  exec 9>"$MEMCX_CACHE/$1.lock"
  flock 9
}

# may_sudo PURPOSE: asks, if there is a terminal to ask on.
may_sudo() {
  local answer
  (: </dev/tty) 2>/dev/null || return 0
  printf 'Use sudo to %s? [y/N] ' "$1" >/dev/tty
  read -r answer </dev/tty && [[ $answer == [yY]* ]]
}

# apt_install PACKAGE...: fails if there is no apt-get, or if it or the user refuses.
apt_install() (
  local sudo=()
  have apt-get || return 1
  take_turn apt
  if [ "$(id -u)" != 0 ]; then
    may_sudo "install $* with apt-get" || return 1
    sudo=(sudo)
  fi
  say "installing $* with apt-get"
  "${sudo[@]}" apt-get update -qq >&2 &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends --no-remove "$@" >&2
)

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

# conda_install NAME SPEC...: conda-forge's packages, in $MEMCX_CACHE/NAME. Fails if there is no
# micromamba, or it refuses.
conda_install() {
  local prefix=$MEMCX_CACHE/$1
  shift
  [ -e "$prefix/.done" ] && return
  have micromamba || return 1
  say "installing $* from conda-forge into $prefix"
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2 && touch "$prefix/.done"
}

# rustup_install ARGUMENT...: fails if there is no rustup, or it refuses.
rustup_install() (
  have rustup || return 1
  take_turn rustup
  say "rustup $*"
  RUST_BACKTRACE=0 rustup "$@" >&2
)

# toolchain_has TARGET
toolchain_has() { [ -d "$(rustc --print sysroot)/lib/rustlib/$1/lib" ]; }

# need_rustup_target TARGET: for what plain cargo builds, with no sysroot of ours.
need_rustup_target() {
  toolchain_has "$1" || rustup_install target add "$1" || not_run "rustup did not supply the target $1"
}

I686=i686-unknown-linux-musl

need_i686() {
  [ "$(uname -sm)" = 'Linux x86_64' ] || not_run "this machine cannot run programs for $I686"
  need_rustup_target $I686
}

# first_block LANGUAGE PAGE: prints the first block of that language in a page of Markdown.
first_block() { awk -v start="\`\`\`$1" '/^```/ && inside { exit } inside; $0 == start { inside = 1 }' "$2"; }

# cmake_build SOURCE BUILD TARGET [OPTION...]: configures and builds, and shows only what goes wrong.
cmake_build() {
  cmake -S "$1" -B "$2" --log-level=WARNING --no-warn-unused-cli "${@:4}" >/dev/null &&
    cmake --build "$2" --target "$3" --parallel "$(nproc)" >/dev/null
}

# need_component NAME: a component of the toolchain in use.
need_component() {
  case $1 in
  rust-src) [ -d "$(rustc --print sysroot)/lib/rustlib/src" ] ;;
  *) cargo "${1#rust}" --version >/dev/null 2>&1 ;;
  esac || rustup_install component add "$1" || not_run "rustup did not supply $1"
}

# use_toolchain NAME: this shell and its children use that toolchain from here on, and the default
# stays as it is. Fails if rustup does not have it and cannot get it.
use_toolchain() {
  local rustc
  RUSTUP_AUTO_INSTALL=0 rustup which --toolchain "$1" rustc >/dev/null 2>&1 ||
    rustup_install toolchain install --no-self-update --profile minimal "$1" || return 1
  rustc=$(rustup which --toolchain "$1" rustc) || return 1
  # The path too, since another Rust may come before rustup's on it.
  export RUSTUP_TOOLCHAIN=$1 PATH=${rustc%/*}:$PATH
  rustc --version
}

# run_mypy ARGUMENT...: a fixed version, since each has new complaints.
run_mypy() (
  local mypy=$MEMCX_CACHE/mypy
  need python3
  take_turn mypy
  if [ ! -e "$mypy/.done" ]; then
    python3 -m pip --version >/dev/null 2>&1 || apt_install python3-pip || die "pip is missing"
    say "installing mypy into $mypy"
    python3 -m pip install --quiet --upgrade --target "$mypy" 'mypy==1.18.*' >&2 ||
      die "could not install mypy"
    touch "$mypy/.done"
  fi
  PYTHONPATH=$mypy python3 -m mypy --strict --cache-dir "$mypy/cache" "$@"
)
