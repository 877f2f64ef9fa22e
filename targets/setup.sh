# shellcheck shell=bash
# Sourced by the scripts here. Sets up bare-metal targets and QEMU, and builds for those targets.

TARGETS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=tests/tools.sh
. "$TARGETS/../tests/tools.sh"

CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$TARGETS/target}")
export CARGO_TARGET_DIR
# Either would replace the flags in .cargo/config.toml.
unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS
# Cargo looks for .cargo/config.toml from here upwards.
cd "$TARGETS" || exit

RUSTC_RELEASE=$(rustc -vV | sed -n 's/^release: //p')
SYSROOT=$MEMCX_CACHE/sysroot-$RUSTC_RELEASE

# board_target BOARD: prints the board's Rust target.
board_target() {
  case $1 in
  microbit) echo thumbv6m-none-eabi ;;
  mps2-an386) echo thumbv7em-none-eabihf ;;
  riscv32) echo riscv32imac-unknown-none-elf ;;
  kernel) echo riscv64gc-unknown-none-elf ;;
  *) die "no board '$1': use microbit, mps2-an386, riscv32 or kernel" ;;
  esac
}

sysroot_has() { [ -e "$SYSROOT/lib/rustlib/$1/lib/.done" ]; }

# need_target TARGET: from rustup, or else built from source into a private sysroot.
need_target() {
  toolchain_has "$1" && return
  if ! sysroot_has "$1"; then
    rustup_install target add "$1" && return
    "$TARGETS/make-sysroot" "$1" || exit
  fi
  # rustc looks for its linker under the sysroot, and the toolchain may have moved.
  local host link
  host=$(rustc -vV | sed -n 's/^host: //p')
  link=$SYSROOT/lib/rustlib/$host
  [ -e "$link" ] || ln -sfn "$(rustc --print sysroot)/lib/rustlib/$host" "$link"
}

# cross TARGET COMMAND ARGUMENT...: runs a cargo command for a bare-metal target.
cross() {
  local target=$1 command=$2 sysroot=()
  shift 2
  need_target "$target"
  toolchain_has "$target" || sysroot=(--config "target.$target.rustflags=['--sysroot', '$SYSROOT']")
  cargo "$command" --quiet --locked --release --target "$target" "${sysroot[@]}" "$@"
}

# image TARGET NAME: prints the path of the image that `cross TARGET build` made last.
image() { echo "$CARGO_TARGET_DIR/$1/release/$2"; }

# c_image NAME [BUILD_TYPE]: builds a program of freertos/, and prints its path. The default type keeps
# the kernel's assertions.
c_image() {
  local type=${2:-Asserting}
  local build=$CARGO_TARGET_DIR/freertos/$type
  need cmake
  need make
  { have arm-none-eabi-gcc && [ -f "$(arm-none-eabi-gcc -print-file-name=nano.specs)" ]; } ||
    apt_install gcc-arm-none-eabi libnewlib-arm-none-eabi ||
    die "the Arm compiler is missing; install the packages gcc-arm-none-eabi and libnewlib-arm-none-eabi"
  need_rustup_target thumbv7em-none-eabihf
  cmake_build freertos "$build" "$1" -DCMAKE_TOOLCHAIN_FILE="$TARGETS/freertos/board/toolchain.cmake" \
    -DCMAKE_BUILD_TYPE="$type" -DCMAKE_C_FLAGS_ASSERTING=-O2 >&2 || exit
  echo "$build/$1"
}

# section_bytes IMAGE SECTION...: prints the sum of those sections' sizes.
section_bytes() {
  local file=$1
  shift
  need size binutils
  size -A "$file" | awk -v names=" $* " 'index(names, " " $1 " ") { sum += $2 } END { print sum + 0 }'
}

# need_qemu PROGRAM: from the system's packages. Where apt will not install them, as beside a newer
# qemu-utils, they are unpacked into the cache and the system stays as it is.
need_qemu() {
  have "$1" && return
  local packages=(qemu-system-arm qemu-system-misc)
  apt_install "${packages[@]}" && return
  { have apt-get && have dpkg; } || die "$1 is missing; install QEMU"

  local root=$MEMCX_CACHE/qemu missing program libraries
  say "unpacking QEMU into $root instead"
  # A simulated install names the libraries that this system lacks.
  mapfile -t missing < <(apt-get install --simulate --no-install-recommends "${packages[@]}" |
    awk '$1 == "Inst" { print $2 }')
  rm -rf "$root"
  mkdir -p "$root/debs"
  (cd "$root/debs" && apt-get download -qq "${packages[@]}" "${missing[@]}" >&2) ||
    die "could not download QEMU"
  find "$root/debs" -name '*.deb' -print0 | xargs -0 -I '{}' dpkg -x '{}' "$root" ||
    die "could not unpack QEMU"
  rm -r "$root/debs"
  libraries=$(find "$root" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:)
  for program in qemu-system-{arm,riscv32,riscv64}; do
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
      "$libraries" "$root/usr/bin/$program" >"$MEMCX_CACHE/bin/$program"
    chmod +x "$MEMCX_CACHE/bin/$program"
  done
  "$1" --version >/dev/null || die "the unpacked $1 does not run"
}
