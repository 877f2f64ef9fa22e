# Gives the target `memcx`: a static library and its headers. It needs cargo. See docs/c.md.

cmake_minimum_required(VERSION 3.16)
project(memcx C)

set(MEMCX_RUST_TARGET "" CACHE STRING "A Rust target, such as thumbv7em-none-eabihf. Empty is the host.")
find_program(MEMCX_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT MEMCX_CARGO)
  message(FATAL_ERROR "memcx needs cargo: install Rust, or set MEMCX_CARGO")
endif()

if(MEMCX_RUST_TARGET)
  set(target "--target=${MEMCX_RUST_TARGET}")
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "To cross-compile memcx, set MEMCX_RUST_TARGET, for example to thumbv7em-none-eabihf")
else()
  set(target "")
endif()

# Cargo's own archive would replace the program's memcpy and soft-float routines, and clash with a
# second Rust library. The object that LTO makes has only `memcx_*`.
#
# Cargo decides whether anything has changed. Its copy of the object outlasts `make clean`, after
# which it would not write another.
set(profile "$<IF:$<CONFIG:MinSizeRel>,small,release>")
set(cargo_dir "${CMAKE_CURRENT_BINARY_DIR}/cargo")
set(emitted "${cargo_dir}/${profile}-${MEMCX_RUST_TARGET}.o")
set(object "${CMAKE_CURRENT_BINARY_DIR}/memcx.o")
add_custom_target(memcx_object
  COMMAND "${MEMCX_CARGO}" rustc --quiet --locked "--profile=${profile}" ${target}
    "--manifest-path=${CMAKE_CURRENT_SOURCE_DIR}/Cargo.toml" "--target-dir=${cargo_dir}"
    -- "--emit=obj=${emitted}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${emitted}" "${object}"
  BYPRODUCTS "${object}"
  VERBATIM)

add_library(memcx STATIC "${object}")
add_dependencies(memcx memcx_object)
set_target_properties(memcx PROPERTIES LINKER_LANGUAGE C)
target_include_directories(memcx PUBLIC include)

# The object says that it needs no executable stack and newlib's do not, which GNU ld warns of.
if(MEMCX_RUST_TARGET MATCHES "-none-" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_link_options(memcx INTERFACE "LINKER:-z,noexecstack")
endif()
