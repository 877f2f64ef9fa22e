//! What the build script decides, for compilers and targets that the tests do not run on.

#[path = "../../build.rs"]
mod script;

#[test]
fn only_a_nightly_of_the_first_version_needs_a_date_for_the_standard_allocator() {
    let (early, late) = (Some("2026-09-25"), Some("2026-09-26"));
    for date in [None, early, late] {
        for is_nightly in [false, true] {
            assert!(!script::has_allocator((1, 99, 3), is_nightly, date));
            assert!(script::has_allocator((1, 101, 0), is_nightly, date));
        }
        assert!(script::has_allocator((1, 100, 0), false, date));
        assert_eq!(script::has_allocator((1, 100, 0), true, date), date == late);
    }
}

/// From the values of `target_os`, `target_env`, `target_vendor` and `target_family`.
fn target([os, env, vendor, families]: [&str; 4]) -> script::Target<'_> {
    script::Target { os, env, vendor, families }
}

const HOSTS: [[&str; 4]; 7] = [
    ["linux", "gnu", "unknown", "unix"],
    ["linux", "musl", "unknown", "unix"],
    ["android", "", "unknown", "unix"],
    ["windows", "msvc", "pc", "windows"],
    ["macos", "", "apple", "unix"],
    ["freebsd", "", "unknown", "unix"],
    ["emscripten", "", "unknown", "unix,wasm"],
];

const HOSTS_WITHOUT_LIBC: [[&str; 4]; 3] = [
    ["linux", "", "unknown", "unix"],
    ["unknown", "", "unknown", "wasm"],
    ["unknown", "sgx", "fortanix", ""],
];

const OTHERS: [[&str; 4]; 9] = [
    ["none", "", "unknown", ""],
    ["none", "", "unknown", "wasm"],
    ["uefi", "", "unknown", ""],
    ["espidf", "newlib", "espressif", "unix"],
    ["nuttx", "", "unknown", "unix"],
    ["vxworks", "gnu", "wrs", "unix"],
    ["nto", "nto71", "unknown", "unix"],
    ["solid_asp3", "", "kmc", ""],
    ["yet_to_be_written", "", "unknown", "unix"],
];

#[test]
fn the_default_lock_spins_only_on_time_sharing_hosts() {
    for parts in HOSTS.into_iter().chain(HOSTS_WITHOUT_LIBC) {
        assert!(target(parts).is_time_shared(), "{parts:?}");
    }
    for parts in OTHERS {
        assert!(!target(parts).is_time_shared(), "{parts:?}");
    }
}

#[test]
fn only_a_host_with_a_c_library_is_asked_which_thread_runs() {
    for parts in HOSTS {
        assert!(target(parts).has_thread_id(), "{parts:?}");
    }
    for parts in HOSTS_WITHOUT_LIBC.into_iter().chain(OTHERS) {
        assert!(!target(parts).has_thread_id(), "{parts:?}");
    }
}
