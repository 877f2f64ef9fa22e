//! inferno draws a folded report.

use inferno::flamegraph::{Options, from_lines};
use memcx::{Config, Root, source::Malloc};

#[test]
fn each_context_is_one_frame_that_is_as_wide_as_its_subtree() {
    let named = |name| Config::alloc_set(name).keeper(1000);
    let system = Root::with(Malloc, named("system")).unwrap();
    let net = system.child_with(named("net")).unwrap();
    let configs = [named("connection").id(7), named("a;b\nc"), named("<script>&"), named("uart 1")];
    let _leaves = configs.map(|config| net.child_with(config).unwrap());

    let (mut options, mut svg) = (Options::default(), Vec::new());
    options.count_name = "bytes".into();
    from_lines(&mut options, system.report::<8>().folded().to_string().lines(), &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    let titles = svg.split("<title>").skip(1).map(|rest| rest.split(" bytes").next().unwrap());
    let mut frames: Vec<_> = titles.collect();
    frames.sort_unstable();
    let expected = [
        "&lt;script&gt;&amp; (1,000",
        "a:b_c (1,000",
        "all (6,000",
        "connection#7 (1,000",
        "net (5,000",
        "system (6,000",
        "uart_1 (1,000",
    ];
    assert_eq!(frames, expected);
}
