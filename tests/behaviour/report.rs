//! Reports: what they keep, and how they read.

use crate::support::*;
use memcx::{Config, Report, Root, testing::Failure};
use std::fmt::{self, Write};

fn names<const N: usize>(report: &Report<N>) -> Vec<(&'static str, usize)> {
    report.entries().iter().map(|entry| (entry.name, entry.depth)).collect()
}

#[test]
fn the_text_is_an_indented_tree() {
    let root = Root::with(Spy::new(), Config::alloc_set("gateway").keeper(2 * KIB)).unwrap();
    let link = root.child_with(Config::generation("link").id(3).keeper(KIB).limit(4000)).unwrap();
    let frames = link.child_with(Config::slab("frames", layout(SLOT, 8)).keeper(KIB)).unwrap();
    let log = root.child_with(Config::bump("log").keeper(512)).unwrap();
    assert!(frames.alloc_layout(layout(8 * KIB, 8)).is_err());
    let free = [root.stats(), link.stats(), frames.stats(), log.stats()].map(|stats| stats.free);
    let ([a, b, c, d], sum) = (free, free.iter().sum::<usize>());
    let expected = format!(
        "gateway: 4 contexts, 4608 B in 4 blocks, {sum} free, 1 request failed
  gateway (AllocSet): 2048 B in 1 block, {a} free, peak 2048
    link #3 (Generation): 1024 B in 1 block, {b} free, peak 1024; \
          limit 4000: 2048 used, peak 2048, REFUSED 1 request
      frames (Slab): 1024 B in 1 block, {c} free, peak 1024, 1 request failed, the last for 8192 B
    log (Bump): 512 B in 1 block, {d} free, peak 512"
    );
    assert_eq!(root.report::<4>().to_string(), expected);
}

#[test]
fn a_report_covers_one_subtree_with_each_contexts_figures() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let [_before, top, _after] =
            ["before", "top", "after"].map(|name| plan.named(name).child(&root));
        let older = plan.named("older").id(7).child(&top);
        let (_newer, leaf) =
            (plan.named("newer").child(&top), plan.named("leaf").child(&older).leak());
        chunks(leaf, 200, SLOT);
        let report = top.report::<8>();
        assert_eq!(names(&report), [("top", 0), ("older", 1), ("leaf", 2), ("newer", 1)]);
        let entries = report.entries();
        assert_eq!((entries[1].id, entries[2].stats), (Some(7), leaf.stats()));
        assert_eq!(entries[0].kind, format!("{:?}", plan.kind));
        assert_eq!(report.omitted(), Default::default());
    }
}

#[test]
fn past_its_size_a_report_keeps_those_that_hold_most_and_sums_the_rest() {
    for plan in kinds() {
        let (source, root) = plan.keeper(KIB).start();
        let mut sizes: Vec<_> = (2..=20).collect();
        fastrand::Rng::with_seed(4).shuffle(&mut sizes);
        for &kib in &sizes {
            plan.keeper(kib * KIB).child(&root).leak();
        }
        let report = root.report::<3>();
        sizes.retain(|&kib| kib >= 18);
        assert!(report.entries().iter().map(|entry| entry.stats.held / KIB).eq(sizes));
        let (total, omitted) = (report.total(), report.omitted());
        assert_eq!((total.contexts, total.blocks, total.held), (20, 20, source.held()));
        assert_eq!((omitted.contexts, omitted.held), (17, source.held() - 57 * KIB));
        let text = report.to_string();
        let summary = format!("  not shown: 17 contexts, {} B in 17 blocks", omitted.held);
        assert!(text.lines().last().unwrap().starts_with(&summary), "{text}");
        assert_eq!(text.matches("... at depth 1: ").count(), 3, "the root is not shown in {text}");
        assert_eq!(root.report::<0>().omitted(), total);
    }
}

#[test]
fn the_limit_that_refused_is_named_even_if_its_context_holds_least() {
    for plan in kinds() {
        let (_source, root) = plan.limit(1 << 20).start();
        let _hogs = [(); 9].map(|()| plan.keeper(16 * KIB).child(&root));
        let budget = plan.named("budget").keeper(KIB).limit(8 * KIB).child(&root);
        let leaky = plan.limit(64 * KIB).child(&budget);
        fill(&leaky, SLOT);
        for text in [root.report::<2>().to_string(), root.report::<16>().to_string()] {
            let refusers: Vec<_> = text.lines().filter(|line| line.contains("REFUSED")).collect();
            assert!(refusers.len() == 1 && refusers[0].contains("budget"), "{text}");
        }
    }
}

#[test]
fn a_report_works_when_memory_has_run_out() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let reserve = plan.child(&root);
        source.fail(Failure::From(0));
        fill(&root, 8);
        source.traffic();
        let before = root.stats();
        let report = root.report::<4>();
        let text = reserve.alloc_fmt(format_args!("{report}"));
        assert_eq!(root.stats(), before);
        assert_eq!(text.as_deref(), Ok(&*report.to_string()));
    }
}

#[test]
fn the_writer_may_delete_what_is_being_reported() {
    struct Destroyer<T>(Vec<T>, String);
    impl<T> Write for Destroyer<T> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.clear();
            self.1.write_str(text)
        }
    }
    for plan in kinds() {
        let (source, root) = plan.start();
        let children = (0..5).map(|id| plan.id(id).child(&root)).collect();
        let (mut writer, expected) = (Destroyer(children, String::new()), root.report::<8>());
        write!(writer, "{}", root.report::<8>()).unwrap();
        assert_eq!((&writer.1, source.counts().blocks), (&expected.to_string(), 1));
    }
}
