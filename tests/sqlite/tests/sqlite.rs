//! SQLite runs in a context, through `palloc` and its `SQLITE_CONFIG_MALLOC` hooks.
//!
//! The hooks are process-wide, so this is one test.

use libsqlite3_sys as ffi;
use memcx::{Config, Context, Root, palloc, testing::Strict};
use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};

const LIMIT: usize = 2 << 20;

thread_local! {
    /// SQLite gives its `xMalloc` no argument but the size.
    static CONTEXT: Cell<*const Context> = const { Cell::new(ptr::null()) };
    static LIVE: Cell<usize> = const { Cell::new(0) };
}

fn to_c(result: Result<NonNull<u8>, memcx::AllocError>) -> *mut c_void {
    result.map_or(ptr::null_mut(), |chunk| chunk.as_ptr().cast())
}

unsafe extern "C" fn malloc(size: c_int) -> *mut c_void {
    // SAFETY: the test sets the context before SQLite starts, and keeps it until SQLite stops.
    let context = unsafe { &*CONTEXT.get() };
    to_c(palloc::alloc(context, size as usize).inspect(|_| LIVE.set(LIVE.get() + 1)))
}

unsafe extern "C" fn free(chunk: *mut c_void) {
    if let Some(chunk) = NonNull::new(chunk.cast()) {
        LIVE.set(LIVE.get() - 1);
        // SAFETY: SQLite frees only live chunks, on the test's thread.
        unsafe { palloc::free(chunk) }
    }
}

unsafe extern "C" fn realloc(chunk: *mut c_void, size: c_int) -> *mut c_void {
    // SAFETY: as in `free`; SQLite never passes null here.
    to_c(unsafe { palloc::realloc(NonNull::new_unchecked(chunk.cast()), size as usize) })
}

unsafe extern "C" fn size(chunk: *mut c_void) -> c_int {
    // SAFETY: as in `free`.
    NonNull::new(chunk.cast()).map_or(0, |chunk| unsafe { palloc::size(chunk) } as c_int)
}

unsafe extern "C" fn round_up(size: c_int) -> c_int {
    (size + 7) & !7
}

unsafe extern "C" fn init(_: *mut c_void) -> c_int {
    ffi::SQLITE_OK
}

/// Invariant: an open connection.
struct Database(*mut ffi::sqlite3);

impl Database {
    fn in_memory() -> Self {
        let mut connection = ptr::null_mut();
        // SAFETY: a C string, and a pointer that can be written.
        let code = unsafe { ffi::sqlite3_open(c":memory:".as_ptr(), &mut connection) };
        assert_eq!(code, ffi::SQLITE_OK);
        Self(connection)
    }

    /// Runs statements, and returns their rows' first columns, or SQLite's error code.
    fn run(&self, sql: &str) -> Result<Vec<String>, c_int> {
        unsafe extern "C" fn collect(
            rows: *mut c_void,
            _: c_int,
            values: *mut *mut c_char,
            _: *mut *mut c_char,
        ) -> c_int {
            // SAFETY: `run` passes its `Vec`, and no query here gives a null.
            unsafe {
                (*rows.cast::<Vec<String>>()).push(CStr::from_ptr(*values).to_string_lossy().into())
            };
            0
        }
        let (sql, mut rows) = (CString::new(sql).unwrap(), Vec::<String>::new());
        // SAFETY: the invariant, and `rows` outlives the call.
        let code = unsafe {
            ffi::sqlite3_exec(
                self.0,
                sql.as_ptr(),
                Some(collect),
                (&raw mut rows).cast(),
                ptr::null_mut(),
            )
        };
        if code == ffi::SQLITE_OK { Ok(rows) } else { Err(code) }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: the invariant.
        assert_eq!(unsafe { ffi::sqlite3_close(self.0) }, ffi::SQLITE_OK);
    }
}

fn insert_readings(count: u32) -> String {
    format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO readings SELECT i % 10, i, printf('reading number %d', i) FROM n"
    )
}

fn workload(context: &Context) {
    let db = Database::in_memory();
    db.run(
        "CREATE TABLE sensors (id INTEGER PRIMARY KEY, name TEXT);
         CREATE TABLE readings (sensor INTEGER, value INTEGER, note TEXT);
         CREATE INDEX by_note ON readings (note);
         INSERT INTO sensors VALUES (0, 'pump'), (1, 'valve');",
    )
    .unwrap();
    db.run(&insert_readings(5000)).unwrap();
    let sums = "SELECT name || ' ' || sum(value) FROM sensors JOIN readings ON id = sensor GROUP BY name ORDER BY name";
    assert_eq!(db.run(sums).unwrap(), ["pump 1252500", "valve 1248000"]);
    // One string that is resized many times.
    assert_eq!(db.run("SELECT length(group_concat(note, '')) FROM readings").unwrap(), ["93893"]);
    assert_eq!(context.stats().refusals, 0);

    // First one large chunk is refused, and then the pages of a statement that is rolled back.
    assert_eq!(db.run("SELECT length(randomblob(4000000))"), Err(ffi::SQLITE_NOMEM));
    assert_eq!(db.run(&insert_readings(1_000_000)), Err(ffi::SQLITE_NOMEM));
    let limit = context.stats().limit.unwrap();
    assert!(limit.refusals >= 2 && (LIMIT - 8192..=LIMIT).contains(&limit.peak), "{limit:?}");

    assert_eq!(db.run("SELECT count(*) FROM readings").unwrap(), ["5000"]);
    db.run(&insert_readings(5000)).unwrap();
    assert_eq!(db.run(sums).unwrap(), ["pump 2505000", "valve 2496000"]);
    assert_eq!(db.run("PRAGMA integrity_check").unwrap(), ["ok"]);
}

#[test]
fn sqlite_meets_the_limit_and_recovers() {
    let source = Strict::new();
    let root = Root::with(&source, Config::alloc_set("sqlite").limit(LIMIT)).unwrap();
    CONTEXT.set(root.as_any());
    let hooks = ffi::sqlite3_mem_methods {
        xMalloc: Some(malloc),
        xFree: Some(free),
        xRealloc: Some(realloc),
        xSize: Some(size),
        xRoundup: Some(round_up),
        xInit: Some(init),
        xShutdown: None,
        pAppData: ptr::null_mut(),
    };
    // SAFETY: SQLite has not started, and copies the hooks.
    assert_eq!(unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &hooks) }, ffi::SQLITE_OK);

    workload(&root);

    // SAFETY: the only connection is closed.
    assert_eq!(unsafe { ffi::sqlite3_shutdown() }, ffi::SQLITE_OK);
    assert_eq!((LIVE.get(), root.check()), (0, Ok(())));
    drop(root);
    assert_eq!(source.verify(), Ok(()));
}
