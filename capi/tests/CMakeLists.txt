# The tests of memcx.h on a host. targets/freertos runs the same ones on Cortex-M4.

cmake_minimum_required(VERSION 3.16)
project(tests C)
add_subdirectory(.. memcx)
include(sources.cmake)

find_package(Threads REQUIRED)
add_executable(header ${HEADER_TESTS} host.c)
target_compile_options(header PRIVATE ${STRICT})
target_link_libraries(header memcx Threads::Threads ${WATCH_THE_LOCK})
