//! `String`, beside std's.

use crate::support::*;
use memcx::AllocError::{BadIndex, LimitExceeded};
use std::fmt::Write;

const LETTERS: [char; 6] = ['a', 'z', 'é', '€', '語', '🦀'];

#[test]
fn random_operations_match_std() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let mut rng = fastrand::Rng::with_seed(22);
        let (mut ours, mut model) = (memcx::String::new_in(&root), String::new());
        for _ in 0..many(4000) {
            let (letter, at) = (LETTERS[rng.usize(..6)], rng.usize(..model.len() + 2));
            let word: String = (0..rng.usize(..9)).map(|_| LETTERS[rng.usize(..6)]).collect();
            let boundary = model.is_char_boundary(at).then_some(()).ok_or(BadIndex);
            match rng.usize(..10) {
                0 => assert_eq!(ours.push(letter).map(|()| model.push(letter)), Ok(())),
                1 => assert_eq!(ours.push_str(&word).map(|()| model.push_str(&word)), Ok(())),
                2 => assert_eq!(write!(ours, "{word:>4}{at}"), write!(model, "{word:>4}{at}")),
                3 => assert_eq!(ours.pop(), model.pop()),
                4 => {
                    assert_eq!(ours.insert(at, letter), boundary.map(|()| model.insert(at, letter)))
                }
                5 => {
                    let expected = boundary.map(|()| model.insert_str(at, &word));
                    assert_eq!(ours.insert_str(at, &word), expected);
                }
                6 if at == model.len() => assert_eq!(ours.remove(at), Err(BadIndex)),
                6 => assert_eq!(ours.remove(at), boundary.map(|()| model.remove(at))),
                7 if at > model.len() => assert_eq!(ours.truncate(at), Ok(())),
                7 => assert_eq!(ours.truncate(at), boundary.map(|()| model.truncate(at))),
                8 => {
                    ours.retain(|other| other != letter);
                    model.retain(|other| other != letter);
                }
                _ => assert_eq!(ours.shrink_to_fit().map(|()| ours.capacity()), Ok(model.len())),
            }
            assert_eq!(ours.as_bytes(), model.as_bytes());
        }
    }
}

#[test]
fn a_panic_in_retain_leaves_whole_characters() {
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let mut text = memcx::String::from_str_in("a€é🦀語", &root).unwrap();
    must_unwind(|| text.retain(|letter| if letter == '🦀' { blow_up() } else { letter != '€' }));
    assert_eq!(text.as_bytes(), "aé🦀語".as_bytes());
}

#[test]
fn a_failure_leaves_the_text_as_it_was() {
    for plan in kinds() {
        let (_source, root) = plan.limit(2 * KIB).start();
        let mut text = memcx::String::from_str_in("né", &root).unwrap();
        let (short, long) = ("fits", "x".repeat(4 * KIB));
        let errors = [
            text.push_str(&long),
            text.insert_str(1, &long),
            text.push_fmt(format_args!("{short}{long}")),
            text.reserve(4 * KIB),
        ];
        assert_eq!(errors, [Err(LimitExceeded); 4]);
        assert!(text.write_str(&long).is_err());
        assert_eq!(text, "né");
    }
}

#[test]
fn a_string_has_the_usual_traits_and_conversions() {
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let text = |text| memcx::String::from_str_in(text, &root).unwrap();
    assert_eq!(format!("{0:>4}|{0:?}", text("a\"")), r#"  a"|"a\"""#);
    assert!(text("a") < text("b") && "a" == text("a"));
    assert!(std::collections::HashSet::from([text("key")]).contains("key"));
    assert_eq!(text("ab").into_bytes(), *b"ab");
    assert_eq!(&*text("é").into_boxed_str().unwrap(), "é");
    assert_eq!(text("kept").leak(), "kept");
    let mut reused = memcx::String::with_capacity_in(9, &root).unwrap();
    reused.push('x').unwrap();
    reused.clear();
    assert_eq!((reused.as_str(), reused.capacity(), reused.context().name()), ("", 9, "test"));
}

#[test]
fn text_of_every_short_length_is_copied_whole_and_no_further() {
    const TEXT: &str = "abcdefghijklmnopqrstuvwxyz0123456789";
    let (_source, root) = Plan::new(Kind::Bump).start();
    for len in 0..TEXT.len() {
        let mut text = memcx::String::with_capacity_in(1 + len, &root).unwrap();
        let copy = root.alloc_str(&TEXT[..len]).unwrap();
        let neighbour = root.alloc_str("neighbour").unwrap();
        text.push('>').and_then(|()| text.push_str(copy)).unwrap();
        assert_eq!((&*copy, &text[1..], &*neighbour), (&TEXT[..len], &TEXT[..len], "neighbour"));
    }
}
