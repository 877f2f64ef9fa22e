//! A user's host test must link with every feature on, and no defmt logger or critical section.
//! `tests/run` turns on the rest of the features.

#[test]
fn links_and_runs() {
    let source = memcx::testing::Strict::new();
    let root = memcx::Root::new(&source, "dependent").unwrap();
    assert_eq!(root.child("request").unwrap().alloc_str("hello").unwrap(), "hello");
    assert!(root.report::<4>().to_string().contains("dependent"));
    assert_eq!(root.check(), Ok(()));
    drop(root);
    assert_eq!(source.verify(), Ok(()));
}
