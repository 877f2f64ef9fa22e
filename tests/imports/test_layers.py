"""Plants each kind of bad import in a small crate, and sees it reported."""

import unittest

from layers import faults

LAYERS = ["low", "mid", "top"]
CRATE = {
    "lib.rs": "pub use top::Top; pub use low::Low;",
    "low.rs": "pub struct Low;",
    "mid/mod.rs": "mod one; mod two; mod deep; pub use one::One; pub use deep::Deep;",
    "mid/one.rs": "use crate::low::Low; use super::two::Two;",
    "mid/two.rs": "use super::One;",
    "mid/deep/mod.rs": "use crate::mid::One;",
    "top.rs": "use crate::{low::{self, Low}, mid::Deep};",
}


def planted(file: str, text: str) -> list[str]:
    return faults({**CRATE, file: f"{CRATE.get(file, '')}\n{text}"}, LAYERS)


class Layers(unittest.TestCase):
    def test_what_is_no_import_passes(self) -> None:
        for text in ("", "/// [`Top`](crate::Top)", "/* /* */ crate::Top */",
                     r'const S: &str = "\" crate::Top";', 'const S: &str = r#"" crate::Top"#;',
                     "pub(crate) fn f() {} pub(in crate::top) fn g() {}", "use core::top::Top;",
                     "mod tests { use super::*; }", "fn f() -> impl Sized + use<> {}",
                     "macro_rules! m { () => { $crate::m!(1) } }"):
            with self.subTest(text):
                self.assertEqual(planted("low.rs", text), [])

    def test_an_import_from_above(self) -> None:
        for text in ("use crate::top::Top;", "use crate::{low::Low, top::{self as t}};",
                     "use {core::fmt, crate::{top::*}};", "use super::super::top::Top;",
                     "fn f<'a>(_: &'a u8) { g('\"', '{', crate::top::f::<u8>(), '\\''); }",
                     "macro_rules! m { () => { $crate::top::f() } }",
                     "mod inner { fn f() {} use super::super::super::top; }",
                     "pub(crate) use crate::top::Top;"):
            with self.subTest(text):
                self.assertRegex(planted("mid/two.rs", text)[0], r"^mid/two.rs:2: .* above `mid`$")

    def test_an_import_through_lib(self) -> None:
        for text in ("use crate::Low;", "use crate::{low::Low as L, Low};", "use super::Low;",
                     "use crate::*;", "use crate as root;", "use crate::{self as root};",
                     "mod inner {} use super::*;", "fn f(_: <crate::Low as Into<u8>>::X) {}"):
            with self.subTest(text):
                [fault] = planted("top.rs", text)
                self.assertRegex(fault, r"^top.rs:2: .* goes through lib.rs$")

    def test_a_circle_across_folders_of_one_layer(self) -> None:
        self.assertEqual(planted("mid/two.rs", "use super::Deep;"), [
            "a circle crosses a folder: "
            "mid/deep/mod.rs -> mid/one.rs -> mid/two.rs -> mid/deep/mod.rs"])

    def test_the_list_and_the_modules_differ(self) -> None:
        self.assertEqual(planted("new.rs", ""), ["new.rs: `new` is not in the list of layers"])
        self.assertEqual(faults(CRATE, [*LAYERS, "gone"]), ["the layer `gone` has no file"])
