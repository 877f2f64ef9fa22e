//! `String` at its edges, and its conversions. `editing` compares its ordinary work with std's.

use crate::support::*;
use memcx::AllocError::{BadIndex, LimitExceeded};
use memcx::FromUtf16Error;
use std::{cell::Cell, fmt::Write, ops::Bound, ops::RangeBounds};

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
            text.reserve_exact(4 * KIB),
            text.replace_range(..1, &long),
            text.extend([short, &long]),
            memcx::String::from_iter_in(long.chars(), &root).map(drop),
            memcx::String::from_utf8_lossy_in(long.as_bytes(), &root).map(drop),
        ];
        assert_eq!(errors, [Err(LimitExceeded); 9]);
        assert!(text.write_str(&long).is_err());
        assert!(write!(text, "{short}{long}").is_err() && text == "né");
        let decoded = memcx::String::from_utf16_in(&[65; 4 * KIB], &root);
        assert_eq!(decoded, Err(FromUtf16Error::Alloc(LimitExceeded)));
        text.extend(['x'; 100]).unwrap();
        text.shrink_to_fit().unwrap();
        while root.alloc(0_u8).is_ok() {}
        let errors =
            [text.split_off(1).map(drop), text.try_clone().map(drop), text.extend_from_within(..)];
        assert!(errors.iter().all(|error| *error == Err(LimitExceeded)), "{errors:?}");
        assert_eq!(*text, format!("né{:x<100}", ""));
    }
}

#[test]
fn a_failed_write_keeps_nothing() {
    use std::io::{ErrorKind, Write as _};

    for plan in kinds() {
        let (_source, root) = plan.limit(4 * KIB).start();
        let (piece, long) = ("x".repeat(300), "x".repeat(4 * KIB));
        let mut text = memcx::String::from_str_in("ok", &root).unwrap();
        let mut bytes = memcx::Vec::from_slice_in(b"ok", &root).unwrap();
        let lasts: [(&dyn std::fmt::Display, _); 2] =
            [(&long, ErrorKind::OutOfMemory), (&Unprintable, ErrorKind::Other)];
        for (last, kind) in lasts {
            assert!(write!(text, "{piece}{last}").is_err());
            assert_eq!(write!(bytes, "{piece}{last}").map_err(|error| error.kind()), Err(kind));
            assert_eq!((&*text, &*bytes), ("ok", &b"ok"[..]));
            assert_eq!((text.capacity(), bytes.capacity()), (2, 2));
        }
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

#[test]
fn a_forgotten_drain_or_a_panic_in_extend_leaves_whole_characters() {
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let mut text = memcx::String::from_str_in("aé€🦀z", &root).unwrap();
    let mut drain = text.drain(3..10).unwrap();
    assert_eq!((drain.next(), format!("{drain:?}")), (Some('€'), r#"DrainChars("🦀")"#.into()));
    std::mem::forget(drain);
    must_unwind(|| _ = text.extend("語x".chars().map(|c| if c == 'x' { blow_up() } else { c })));
    assert_eq!(text.as_bytes(), "aé語".as_bytes());
}

#[test]
fn a_range_that_changes_its_answer_cannot_split_a_character() {
    /// Starts at 0 when it is first asked, and after that at 1.
    struct Fickle(Cell<bool>);
    impl RangeBounds<usize> for Fickle {
        fn start_bound(&self) -> Bound<&usize> {
            Bound::Included(if self.0.replace(true) { &1 } else { &0 })
        }
        fn end_bound(&self) -> Bound<&usize> {
            Bound::Included(&1)
        }
    }
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let mut text = memcx::String::from_str_in("é", &root).unwrap();
    text.extend_from_within(Fickle(false.into())).unwrap();
    text.replace_range(Fickle(false.into()), "ü").unwrap();
    assert_eq!(text.drain(Fickle(false.into())).unwrap().as_str(), "ü");
    assert_eq!(text.drain(Fickle(true.into())).err(), Some(BadIndex));
    assert_eq!(text.as_bytes(), "é".as_bytes());
}

#[test]
fn decoding_matches_std() {
    const BYTES: [u8; 9] = [b'a', 0xC3, 0xA9, 0xE2, 0x82, 0xF0, 0x9F, 0xED, 0xFF];
    const UNITS: [u16; 6] = [0x41, 0xE9, 0x20AC, 0xD83E, 0xDD80, 0xFFFF];
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let mut rng = fastrand::Rng::with_seed(23);
    for _ in 0..many(3000) {
        let bytes: Vec<_> = (0..rng.usize(..6)).map(|_| BYTES[rng.usize(..9)]).collect();
        let lossy = memcx::String::from_utf8_lossy_in(&bytes, &root).unwrap();
        assert_eq!((&*lossy, lossy.capacity()), (&*String::from_utf8_lossy(&bytes), lossy.len()));
        let list = memcx::Vec::from_slice_in(&bytes, &root).unwrap();
        let place = list.as_ptr();
        let back = match (memcx::String::from_utf8(list), str::from_utf8(&bytes)) {
            (Ok(ours), Ok(_)) => ours.into_bytes(),
            (Err(ours), Err(std)) => {
                assert_eq!((ours.utf8_error(), ours.to_string()), (std, std.to_string()));
                assert_eq!(ours.as_bytes(), bytes);
                ours.into_bytes()
            }
            both => panic!("{both:?}"),
        };
        assert_eq!((&*back, back.as_ptr()), (&*bytes, place));

        let units: Vec<_> = (0..rng.usize(..6)).map(|_| UNITS[rng.usize(..6)]).collect();
        let index = (0..=units.len()).rfind(|&end| String::from_utf16(&units[..end]).is_ok());
        let error = FromUtf16Error::LoneSurrogate { index: index.unwrap() };
        let ours = memcx::String::from_utf16_in(&units, &root).map(|text| text.to_string());
        assert_eq!(ours, String::from_utf16(&units).map_err(|_| error));
    }
}
