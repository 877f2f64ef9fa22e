set(HEADER_TESTS main.c chunks.c contexts.c figures.c threads.c misuse.c)
list(TRANSFORM HEADER_TESTS PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
set(WATCH_THE_LOCK -Wl,--wrap=memcx_port_lock,--wrap=memcx_port_unlock)
set(STRICT -Wall -Wextra -Wshadow -Wstrict-prototypes -Wpedantic -Werror)
