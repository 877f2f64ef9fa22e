//! Reports and `trim` over declared contexts, spawned ones and private trees.

use super::{arena, assert_adds_up};
use crate::support::*;
use memcx::{Config, Report};

fn named(name: &'static str) -> Config<memcx::AllocSet> {
    Config::alloc_set(name).keeper(KIB)
}

fn outline<const N: usize>(report: &Report<N>) -> String {
    let lines = report.entries().iter().map(|it| format!("{}{}", ">".repeat(it.depth), it.name));
    lines.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_line_is_under_its_parent() {
    let source = spy();
    let top: &Shared = forever(Shared::new(source, named("top")));
    let [user, net] = ["user", "net"].map(|name| &*forever(top.child(named(name))));
    let init = user.child(named("init"));
    init.init().unwrap();
    let web = user.spawn(named("web"), "").unwrap();
    let _link = net.root(named("link")).unwrap();
    let db: &Spawned = forever(user.spawn(named("db"), "").unwrap());
    let [httpd, _cgi] = ["httpd", "cgi"].map(|name| web.spawn(named(name), "").unwrap());
    let _requests = ["get", "put"].map(|name| httpd.root(named(name)).unwrap());
    let tables: &Shared = forever(db.child(named("tables")));
    let _below = (tables.spawn(named("index"), "").unwrap(), init.root(named("script")).unwrap());

    let user_part = ">init >>script >web >>httpd >>>get >>>put >>cgi >db >>tables >>>index";
    assert_eq!(outline(&user.report::<16>()), format!("user {user_part}"));
    let deeper = user_part.replace(" >", " >>");
    assert_eq!(outline(&top.report::<16>()), format!("top >user >{deeper} >net >>link"));
    assert_eq!(outline(&web.report::<16>()), "web >httpd >>get >>put >cgi");
    assert_eq!(outline(&tables.report::<16>()), "tables >index");
    assert_eq!(outline(&init.report::<16>()), "init >script");
    assert!(!top.report::<16>().to_string().contains("..."));
    assert_adds_up(top, source.0.held());
}

#[test]
fn the_largest_subtrees_are_kept_however_little_their_tops_hold() {
    let source = spy();
    let top: &Shared = forever(Shared::new(source, named("top")));
    let spawn_fat = || [(); 5].map(|()| top.spawn(named("fat").keeper(8 * KIB), "").unwrap());
    let _older = spawn_fat();
    let container = top.spawn(named("container"), "").unwrap();
    let _many = [(); 20].map(|()| container.spawn(named("small"), "").unwrap());
    let (_newer, _tree) = (spawn_fat(), top.root(named("tree").keeper(9 * KIB)).unwrap());
    let report = top.report::<3>();
    assert_eq!(outline(&report), "top >container >tree");
    assert_eq!((report.total().contexts, report.omitted().contexts), (33, 30));
    assert_eq!(report.omitted().held, source.0.held() - 11 * KIB);
    assert_eq!(top.report::<0>().omitted(), report.total());
}

#[test]
fn a_spawned_limit_that_has_refused_is_named() {
    let top: &Shared = forever(Shared::new(spy(), named("top")));
    let culprit = top.spawn(named("culprit").id(9).limit(2 * KIB), "").unwrap();
    let _hogs = [(); 9].map(|()| top.spawn(named("hog").keeper(16 * KIB), "").unwrap());
    assert!(Parcel::new(&culprit, 1500, 8).is_err());
    let text = top.report::<2>().to_string();
    assert!(text.lines().any(|it| it.contains("culprit #9") && it.contains("REFUSED")), "{text}");
}

#[test]
fn trim_covers_the_subtree_on_every_source() {
    for plan in kinds().map(|plan| plan.slot(8, 8).keeper(1).blocks(512, 512)) {
        let [(ram, source), (dma_ram, dma_source)] = [(); 2].map(|()| arena(64 * KIB));
        let top: &Shared = forever(plan.shared(source));
        let container: &Spawned = forever(plan.spawn(top).unwrap());
        let dma = Config::alloc_set("dma").keeper(1).blocks(512, 512);
        let process = plan.spawn_below(container).unwrap();
        let declared = [
            plan.shared_child(top),
            top.child_in(dma_source, dma),
            container.child_in(dma_source, dma),
        ];
        let all = || declared.iter().chain([top, container, &process]);
        all().for_each(|cx| drop(Parcel::new(cx, 8, 8).unwrap()));
        assert!(all().all(|cx| cx.stats().blocks == 2), "each keeps a spare");

        container.trim();
        assert!(all().map(|cx| cx.stats().blocks).eq([2, 2, 1, 2, 1, 1]));
        top.trim();
        assert!(all().all(|cx| cx.stats().blocks == 1));
        assert_adds_up(top, ram.usage().used + dma_ram.usage().used);
    }
}
