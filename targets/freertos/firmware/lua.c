/* Lua, in a private context: only its own task uses it, so its chunks take no lock. */
#include "clients.h"
#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

static lua_State *lua;

static void *lua_hook(void *cx, void *chunk, size_t old_size, size_t size) {
    (void)old_size;
    return memcx_realloc(cx, chunk, size);
}

static memcx *start(memcx *root) {
    memcx *cx = memcx_create_private(root, "lua", 0, 48 * KIB, 0);
    lua = lua_newstate(lua_hook, cx);
    CHECK(lua);
    luaL_requiref(lua, "string", luaopen_string, 1);
    luaL_requiref(lua, "table", luaopen_table, 1);
    return cx;
}

/* Leaves its result, or its error, on top of the stack. */
static int run(const char *script) {
    lua_settop(lua, 0);
    CHECK(luaL_loadstring(lua, script) == LUA_OK);
    return lua_pcall(lua, 0, 1, 0);
}

static void work(void) {
    CHECK(run("local names = {}\n"
              "for n = 1, 200 do names[n] = ('sensor %03d'):format(n * 37 % 200) end\n"
              "table.sort(names)\n"
              "return table.concat(names, ','):sub(-21)") == LUA_OK);
    CHECK(strcmp(lua_tostring(lua, -1), "sensor 198,sensor 199") == 0);
}

static void overrun(void) {
    CHECK(run("local list; for n = 1, 1000000 do list = {list, ('x'):rep(n % 90)} end") == LUA_ERRMEM);
    lua_gc(lua, LUA_GCCOLLECT);
}

const struct client lua_client = {"lua", start, work, overrun};
