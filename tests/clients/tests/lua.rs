//! Lua 5.4 runs in a context, through `palloc` and its allocator hook.

use memcx::{Config, Context, Root, palloc, testing::Strict};
use mlua_sys as lua;
use std::ffi::{CStr, c_int, c_void};
use std::{alloc::Layout, marker::PhantomData, ptr, ptr::NonNull};

const LIMIT: usize = 256 * 1024;

/// What C may expect of `malloc` on 64-bit hosts.
const MAX_ALIGN: usize = 16;

/// # Safety
/// `user` is a live `Context` of this thread, and `old` is null or a live chunk from this function.
unsafe extern "C" fn hook(
    user: *mut c_void,
    old: *mut c_void,
    _: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: Lua passes on the pointers that it was given.
    let chunk = unsafe {
        match (NonNull::new(old.cast()), size) {
            (None, 0) => None,
            (Some(old), 0) => {
                palloc::free(old);
                None
            }
            (Some(old), _) => palloc::realloc(old, size).ok(),
            (None, _) => Layout::from_size_align(size, MAX_ALIGN)
                .ok()
                .and_then(|layout| palloc::alloc_layout(&*user.cast::<Context>(), layout).ok()),
        }
    };
    assert!(chunk.is_none_or(|chunk| chunk.addr().get() % MAX_ALIGN == 0));
    chunk.map_or(ptr::null_mut(), |chunk| chunk.as_ptr().cast())
}

/// It is never closed, since the context's reset frees all of it.
///
/// Invariant: a live state, whose memory is in a context that is borrowed for `'cx`.
struct Interpreter<'cx>(*mut lua::lua_State, PhantomData<&'cx Context>);

impl<'cx> Interpreter<'cx> {
    fn new(cx: &'cx Context) -> Self {
        // SAFETY: the context outlives the state. The limit has room for the libraries, so opening
        // them raises no error.
        unsafe {
            let state = lua::lua_newstate(hook, ptr::from_ref(cx).cast_mut().cast());
            assert!(!state.is_null());
            lua::luaL_openlibs(state);
            Self(state, PhantomData)
        }
    }

    /// Runs a script that returns a string. Gives that, or Lua's status and message.
    fn run(&self, script: &CStr) -> Result<String, (c_int, String)> {
        // SAFETY: both calls are protected, and leave one value, which is checked to be a string.
        unsafe {
            let status = match lua::luaL_loadstring(self.0, script.as_ptr()) {
                lua::LUA_OK => lua::lua_pcall(self.0, 0, 1, 0),
                failed => failed,
            };
            assert_eq!(lua::lua_type(self.0, -1), lua::LUA_TSTRING);
            let text = CStr::from_ptr(lua::lua_tostring(self.0, -1)).to_str().unwrap().to_owned();
            lua::lua_pop(self.0, 1);
            if status == lua::LUA_OK { Ok(text) } else { Err((status, text)) }
        }
    }
}

/// It makes several times the limit in garbage.
const WORK: &CStr = c"
    local total = 0
    for round = 1, 40 do
        local words = {}
        for n = 1, 500 do words[n] = 'word ' .. n * round end
        total = total + #table.concat(words)
    end
    return tostring(total)";

#[test]
fn a_script_runs_out_recovers_and_is_freed_by_one_reset() {
    let source = Strict::new();
    let mut root = Root::with(&source, Config::alloc_set("lua").limit(LIMIT)).unwrap();
    let idle = (root.stats().held, root.stats().free);
    let words = (1..=40).flat_map(|round| (1..=500).map(move |n| format!("word {}", n * round)));
    let total = words.map(|word| word.len()).sum::<usize>().to_string();

    for _ in 0..2 {
        let lua = Interpreter::new(&root);
        assert_eq!(lua.run(WORK), Ok(total.clone()));
        let hogs = [
            c"local list = {} while true do list[#list + 1] = { #list } end",
            c"local text = 'x' while true do text = text .. text end",
        ];
        for hog in hogs {
            assert_eq!(lua.run(hog), Err((lua::LUA_ERRMEM, "not enough memory".into())));
            assert_eq!(lua.run(WORK), Ok(total.clone()));
        }
        assert!((LIMIT * 9 / 10..=LIMIT).contains(&source.counts().peak));
        assert_eq!(root.check(), Ok(()));

        root.reset();
        assert_eq!((source.counts().held, root.stats().free), idle);
    }
}
