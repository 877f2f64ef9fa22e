//! The operations of the model test, on bytes from libFuzzer.

#![no_main]

#[expect(dead_code, reason = "only the model test reads the tally")]
#[path = "../../tests/model/engine/mod.rs"]
mod engine;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    engine::run(bytes, std::env::var_os("MEMCX_MODEL_TRACE").is_some());
});
