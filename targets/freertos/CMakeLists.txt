# C programs on FreeRTOS, for mps2-an386. `c_image` in targets/setup.sh builds them.

cmake_minimum_required(VERSION 3.19)
project(freertos C)

set(MEMCX_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../..")
add_subdirectory(${MEMCX_DIR}/capi memcx)
include(${MEMCX_DIR}/capi/tests/sources.cmake)
include(sources/libraries.cmake)

add_compile_options(${STRICT})
add_link_options(-nostartfiles -T${CMAKE_CURRENT_SOURCE_DIR}/board/link.ld)

function(add_image name)
  add_executable(${name} board/startup.c ${memcx_SOURCE_DIR}/ports/freertos.c ${ARGN})
  target_link_libraries(${name} kernel memcx --specs=rdimon.specs)
endfunction()

add_image(firmware firmware/main.c firmware/lua.c firmware/tls.c firmware/zlib.c)
target_sources(firmware PRIVATE ${memcx_SOURCE_DIR}/ports/newlib.c)
target_link_libraries(firmware lua mbedtls zlib)

add_image(header header_tests.c ${HEADER_TESTS} ${memcx_SOURCE_DIR}/ports/newlib.c)
target_include_directories(header PRIVATE ${memcx_SOURCE_DIR}/tests)
target_link_libraries(header ${WATCH_THE_LOCK})

set(traces lua cjson mbedtls)
list(TRANSFORM traces REPLACE "(.+)" "${MEMCX_DIR}/tests/traces/firmware/\\1.trace.gz")
set(converter "${CMAKE_CURRENT_SOURCE_DIR}/measure/traces.awk")
add_custom_command(OUTPUT traces.h DEPENDS ${traces} ${converter}
  COMMAND gzip -dc ${traces} | awk -f ${converter} > traces.h)
add_image(calls measure/calls.c traces.h)
target_include_directories(calls PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(calls heap_5)

foreach(uses nothing heap_4 five all)
  add_executable(flash_${uses} measure/flash.c)
  target_compile_definitions(flash_${uses} PRIVATE USES_${uses})
  target_link_libraries(flash_${uses} heap_4 memcx)
endforeach()
