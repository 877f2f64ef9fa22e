# The kernel and the three libraries, built from the crates that Cargo.toml pins.

execute_process(
  COMMAND ${MEMCX_CARGO} metadata --quiet --locked --format-version=1 --filter-platform=${MEMCX_RUST_TARGET}
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR} OUTPUT_VARIABLE metadata COMMAND_ERROR_IS_FATAL ANY)

# find_crate(VARIABLE CRATE FOLDER): where cargo has unpacked that folder of the crate.
function(find_crate variable crate folder)
  string(REGEX MATCH "\"manifest_path\":\"([^\"]*/${crate}-[0-9][^/]*)/Cargo.toml\"" _ "${metadata}")
  set(${variable} "${CMAKE_MATCH_1}/${folder}" PARENT_SCOPE)
endfunction()

# add_foreign(NAME FOLDER STEM...): a library of those C files.
function(add_foreign name folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${folder}/\\1.c")
  add_library(${name} STATIC ${ARGN})
endfunction()

find_crate(dir freertos-next FreeRTOS-Kernel)
add_library(kernel_headers INTERFACE)
target_include_directories(kernel_headers SYSTEM INTERFACE board ${dir}/include ${dir}/portable/GCC/ARM_CM4F)
add_foreign(kernel ${dir} list tasks portable/GCC/ARM_CM4F/port)
add_foreign(heap_4 ${dir} portable/MemMang/heap_4)
target_compile_definitions(heap_4 PRIVATE configTOTAL_HEAP_SIZE=4096)
add_foreign(heap_5 ${dir} portable/MemMang/heap_5)
target_compile_definitions(heap_5 PRIVATE
  pvPortMalloc=heap_5_malloc pvPortCalloc=heap_5_calloc vPortFree=heap_5_free)
foreach(part kernel heap_4 heap_5)
  target_link_libraries(${part} kernel_headers)
endforeach()

find_crate(dir lua-src lua-5.4.9)
add_foreign(lua ${dir} lapi lauxlib lcode lctype ldebug ldo ldump lfunc lgc llex lmem lobject lopcodes
  lparser lstate lstring lstrlib ltable ltablib ltm lundump lvm lzio)
target_include_directories(lua SYSTEM PUBLIC ${dir})
# newlib-nano cannot print a `long long`. Lua's own seed is the time, with which no run would repeat.
target_compile_definitions(lua PUBLIC LUA_USE_C89)
target_compile_options(lua PRIVATE "SHELL:'-Dluai_makeseed(L)=1'" "SHELL:'-Dl_randomizePivot()=1'")
target_link_libraries(lua m)

find_crate(dir mbedtls-sys-auto vendor)
add_foreign(mbedtls ${dir}/library aes bignum cipher cipher_wrap constant_time ecdh ecp ecp_curves hmac_drbg
  md platform platform_util sha256 ssl_ciphersuites ssl_cli ssl_msg ssl_srv ssl_tls)
target_include_directories(mbedtls SYSTEM PUBLIC ${dir}/include firmware)
target_compile_definitions(mbedtls PUBLIC "MBEDTLS_CONFIG_FILE=<tls_config.h>")

find_crate(dir libz-sys src/zlib)
add_foreign(zlib ${dir} adler32 crc32 deflate inffast inflate inftrees trees zutil)
target_include_directories(zlib SYSTEM PUBLIC ${dir})
target_compile_definitions(zlib PUBLIC Z_SOLO)
