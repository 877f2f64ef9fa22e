//! Tells the crate what a Cargo feature could not, since any crate in a build can turn one on.
//!
//! - `memcx_allocator`: `core::alloc::Allocator` is stable.
//! - `memcx_asan`: the build has AddressSanitizer and its runtime, which the hooks call.
//! - `memcx_small`: the build is optimised for size, so the hot paths are not forced inline.
//! - `memcx_time_shared`: a thread that spins cannot starve the one that it waits for.
//! - `memcx_thread_id`: the system can say which thread is running.
//! - `memcx_no_atomics`: the target cannot even load and store a pointer atomically, as MSP430
//!   cannot, and so has no router. Only nightly Rust builds for such targets, and only it says so.

// The tests include this file for the functions that decide, and have no `version_check`.
#[cfg(not(test))]
fn main() {
    use std::env::{var, vars_os};
    use version_check::{Channel, Date, Version};

    println!("cargo::rerun-if-changed=build.rs");

    let is_nightly = Channel::read().is_some_and(|it| it.is_nightly() || it.is_dev());
    let date = Date::read().map(|date| date.to_string());
    let version = Version::read().map_or((0, 0, 0), |version| version.to_mmp());
    set("memcx_allocator", has_allocator(version, is_nightly, date.as_deref()));

    // To `cfg`, the sanitizer for kernels is `address` too.
    let sanitizers = var("CARGO_CFG_SANITIZE").unwrap_or_default();
    let has_address = sanitizers.split(',').any(|name| name == "address");
    let is_kernel = var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|it| it.contains("kernel-address"));
    set("memcx_asan", has_address && !is_kernel);

    set("memcx_small", matches!(var("OPT_LEVEL").as_deref(), Ok("s" | "z")));

    let [os, env, vendor, families] = ["OS", "ENV", "VENDOR", "FAMILY"]
        .map(|part| var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    let target = Target { os: &os, env: &env, vendor: &vendor, families: &families };
    set("memcx_time_shared", target.is_time_shared());
    set("memcx_thread_id", target.has_thread_id());

    // `fmt_debug` is unstable, as is the setting that tells of atomic loads and stores.
    let has_atomics =
        vars_os().any(|(name, _)| name.to_string_lossy().contains("CFG_TARGET_HAS_ATOMIC"));
    set("memcx_no_atomics", var("CARGO_CFG_FMT_DEBUG").is_ok() && !has_atomics);
}

/// Whether this compiler has a stable `Allocator`. One that was built from source may have no date.
pub(crate) fn has_allocator(
    (major, minor, _): (u16, u16, u16),
    is_nightly: bool,
    date: Option<&str>,
) -> bool {
    // The early nightlies of 1.100 have the version, but not yet the trait.
    if is_nightly && (major, minor) == (1, 100) {
        return date.is_some_and(|date| date >= "2026-09-26");
    }
    (major, minor) >= (1, 100)
}

/// The values of `target_os` and its like. The families have commas between them.
pub(crate) struct Target<'a> {
    pub os: &'a str,
    pub env: &'a str,
    pub vendor: &'a str,
    pub families: &'a str,
}

impl Target<'_> {
    /// Whether each ordinary thread gets its turn, whatever its priority. The family does not say:
    /// ESP-IDF, NuttX and VxWorks are `unix` too. A system that is not listed gets the critical
    /// section, since a link error is better than a hang.
    pub(crate) fn is_time_shared(&self) -> bool {
        const SYSTEMS: &str = "aix android cygwin dragonfly freebsd fuchsia haiku hurd illumos \
                               linux netbsd openbsd redox solaris windows";
        // The threads of WebAssembly and of an SGX enclave are those of a host.
        let is_guest = self.has_family("wasm") && self.os != "none" || self.env == "sgx";
        SYSTEMS.split(' ').any(|os| os == self.os) || self.vendor == "apple" || is_guest
    }

    /// Whether any code may call `pthread_self` or `GetCurrentThreadId`. An RTOS may have tasks
    /// that are no POSIX threads, and Linux with no environment has no libc.
    pub(crate) fn has_thread_id(&self) -> bool {
        let has_libc = self.has_family("unix") && (self.os, self.env) != ("linux", "");
        self.is_time_shared() && (has_libc || self.has_family("windows"))
    }

    fn has_family(&self, name: &str) -> bool {
        self.families.split(',').any(|family| family == name)
    }
}

#[cfg(not(test))]
fn set(name: &str, is_on: bool) {
    println!("cargo::rustc-check-cfg=cfg({name})");
    if is_on {
        println!("cargo::rustc-cfg={name}");
    }
}
