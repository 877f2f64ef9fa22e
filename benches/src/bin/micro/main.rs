//! Runs one small loop N times, on memcx or a peer.

mod chunks;
mod cycle;
mod trees;

fn main() {
    let [who, case, n] = memcx_benches::arguments("micro WHO CASE N");
    let n = n.parse().expect("N is a number");
    match case.as_str() {
        "cycle0" => cycle::run::<0>(&who, n),
        "cycle100" => cycle::run::<100>(&who, n),
        "cycle10000" => cycle::run::<10000>(&who, n),
        "fill" => chunks::fill(&who, n),
        "churn" => chunks::churn(&who, n),
        _ => panic!("no case {case}"),
    }
}
