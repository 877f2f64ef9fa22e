# shellcheck shell=bash
# The steps of tests/run. Each runs in a subshell at the top of the checkout, under `set -e`.

# The workspace of tests/Cargo.toml builds here too, and shares the crate's dependencies.
target_dir=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# The newest Rust that is known to pass. A newcomer's rustup installs it, or a later one.
NEWEST_RUST=1.100.0

# in_package DIRECTORY COMMAND [ARGUMENT...]: a cargo command on the manifest there.
in_package() {
  cargo "$2" --quiet --locked --manifest-path "$1/Cargo.toml" --target-dir "$target_dir" "${@:3}"
}

run_tests() {
  cargo test --quiet --locked --no-fail-fast "$@"
}

# The tests whose result depends on how the crate is built. The rest only compile programs, or are docs.
RUNNING=(--lib --test behaviour --test miri --test model --test tools)

list_features() {
  sed -n '/^\[features\]/,/^\[dep/s/^\([a-z0-9_-]*\) = .*/\1/p' Cargo.toml | grep .
}

step_format() {
  need_component rustfmt
  git ls-files -z '*.rs' | xargs -0 rustfmt --check --edition 2024
}

step_scripts() {
  need shellcheck
  {
    git ls-files '*.sh'
    git grep -lE '^#!.*[/ ](ba)?sh$' -- ':!*.md'
  } | sort -u | xargs -d '\n' shellcheck --external-sources
  # benches/check runs mypy on its own driver.
  local files
  mapfile -t files < <(git ls-files '*.py' ':!benches')
  run_mypy "${files[@]}"
}

# targets/check and benches/check lint their own packages.
step_clippy() {
  local lints=(-- "${LINT_FLAGS[@]}")
  need_component clippy
  cargo clippy --quiet --locked "${lints[@]}"
  cargo clippy --quiet --locked --all-targets "${lints[@]}"
  cargo clippy --quiet --locked --all-targets --all-features "${lints[@]}" --cfg memcx_asan
  in_package tests clippy --workspace --exclude no-heap --all-targets --no-default-features "${lints[@]}"
  in_package tests/downstream/no_heap clippy --profile no-std "${lints[@]}"
}

step_imports() {
  need python3
  python3 -B -m unittest discover --quiet --start-directory tests/imports
  python3 -B tests/imports/layers.py src
}

step_features() {
  local feature features
  features=$(list_features)
  for feature in '' $features; do
    echo "feature: ${feature:-none}"
    # Unlike RUSTFLAGS, this sets the lints without rebuilding the dependencies.
    cargo rustc --quiet --locked --lib --profile check --features "$feature" -- "${LINT_FLAGS[@]}"
  done
}

step_docs() {
  export RUSTDOCFLAGS="${LINT_FLAGS[*]} -D missing_docs"
  cargo doc --quiet --locked --no-deps
  cargo doc --quiet --locked --no-deps --all-features
}

# With all features each chunk is padded, so the plain build takes other paths.
step_debug() {
  run_tests
  run_tests --all-features "${RUNNING[@]}"
}

# `valgrind` runs the model with all features.
step_release() {
  run_tests --release "${RUNNING[@]}"
}

# As a firmware meets the crate: on 32 bits, and then built for size as well.
step_narrow() {
  need_i686
  run_tests --target "$I686" "${RUNNING[@]}"
  CARGO_PROFILE_RELEASE_OPT_LEVEL=z run_tests --release --target "$I686" --test behaviour --test model
}

step_examples() {
  local name names arguments
  names=$(find examples | sed -nE 's,^examples/([^/]+)(/main)?\.rs$,\1,p' | sort | grep .)
  for name in $names; do
    say "example $name"
    arguments=()
    [ "$name" != timeline ] || arguments=(examples/timeline/embassy.log "$target_dir/timeline.svg")
    cargo run --quiet --locked --release --features std --example "$name" -- "${arguments[@]}"
  done
  cmp "$target_dir/timeline.svg" docs/timeline.svg || die "docs/timeline.svg is not the picture of its log"
}

step_asan() {
  local host
  host=$(rustc --print host-tuple)
  # RUSTC_BOOTSTRAP lets a stable compiler take the flag. --target keeps it from build scripts.
  export RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address
  # The tests ask for impossible sizes, and expect an error.
  export ASAN_OPTIONS=allocator_may_return_null=1
  in_package tests/planted build --target "$host"
  tests/planted/check 'AddressSanitizer: use-after-poison' "$target_dir/$host/debug/planted"
  run_tests --target "$host" "${RUNNING[@]}"
}

# The sanitizer for kernels has no runtime, and so none of the functions that the hooks call.
step_kasan() {
  local target=x86_64-unknown-none symbols
  need_rustup_target $target
  RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Zsanitizer=kernel-address -Cunsafe-allow-abi-mismatch=sanitizer' \
    in_package tests/downstream/no_heap build --target $target
  symbols=$(nm --undefined-only "$target_dir/$target/debug/libno_heap.a" 2>/dev/null)
  [[ $symbols == *__asan_* ]] || die "the build is not instrumented"
  [[ $symbols != *poison_memory_region* ]] || die "a kernel would need AddressSanitizer's runtime"
}

step_valgrind() {
  local valgrind=(valgrind --quiet --error-exitcode=99)
  need valgrind
  in_package tests/planted build --features valgrind
  tests/planted/check 'Invalid write of size 1' "${valgrind[@]}" "$target_dir/debug/planted"
  run_tests --release --all-features --test model \
    --config "target.'cfg(all())'.runner = '${valgrind[*]}'"
}

step_miri() {
  CARGO_TARGET_DIR=$target_dir tests/miri/run
}

# Only on a 32-bit target can a `malloc` align to less than 8 and still hold a pointer.
step_malloc() {
  need_i686
  in_package tests/malloc run --target "$I686"
}

step_fuzz() {
  fuzz/run build --dev
}

step_msrv() {
  local version
  version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  if [ -e "$MEMCX_CACHE/rust-$version/.done" ] || ! use_toolchain "$version"; then
    conda_install "rust-$version" "rust=$version" || not_run "rustup did not supply Rust $version"
    PATH=$MEMCX_CACHE/rust-$version/bin:$PATH
  fi
  [[ $(rustc --version) == "rustc $version"[.\ ]* ]] || die "$(rustc --version) is not $version"
  export RUSTC=rustc CARGO_TARGET_DIR=$target_dir/msrv
  cargo build --quiet --locked
  cargo build --quiet --locked --all-features
}

step_newest() {
  use_toolchain $NEWEST_RUST || not_run "rustup did not supply Rust $NEWEST_RUST"
  target_dir=$target_dir/newest
  export CARGO_TARGET_DIR=$target_dir
  step_clippy
  run_tests
  # With this feature, the two `Allocator` traits are one.
  cargo check --quiet --locked --features allocator-api2-02,allocator-api2/nightly
}

step_downstream() {
  local features
  features=$(list_features | sed 's|^|memcx/|' | paste -sd,)
  in_package tests/downstream/all_features test --features "$features"
  CARGO_TARGET_DIR=$target_dir tests/downstream/no_heap/check
  CARGO_TARGET_DIR=$target_dir tests/downstream/readme
}

step_sqlite() {
  in_package tests/sqlite test
}

step_clients() {
  in_package tests/clients test
}

step_capi() {
  CARGO_TARGET_DIR=$target_dir capi/check
}

step_targets() {
  targets/check
}

step_released() {
  CARGO_TARGET_DIR=$target_dir tests/released/check
}

step_speed() {
  benches/run --counts
}

step_benches() {
  benches/check
}
