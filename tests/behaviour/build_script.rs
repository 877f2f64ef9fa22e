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
