//! An error that quotes only the start of the input.
//!
//! A format makes each message in one step, which nothing can stop. In full, one that names an unknown
//! variant would be as long as the document, and one that escapes a string six times as long.

use core::{error::Error, fmt, fmt::Write};
use serde_core::de::{self, Expected, Unexpected};

/// The most bytes of a string that are quoted.
const QUOTED: usize = 64;

/// The most bytes of a type's own message.
const MESSAGE: usize = 256;

/// A format's error, as a type gets to make it.
#[derive(Debug)]
pub struct Brief<E>(pub E);

fn start_of(text: &str, bytes: usize) -> &str {
    (0..=bytes).rev().find_map(|len| text.get(..len)).unwrap_or_default()
}

fn shortened(unexpected: Unexpected<'_>) -> Unexpected<'_> {
    match unexpected {
        Unexpected::Str(text) => Unexpected::Str(start_of(text, QUOTED)),
        other => other,
    }
}

impl<E: de::Error> de::Error for Brief<E> {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(E::custom(Cut(&message)))
    }

    fn invalid_type(unexpected: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self(E::invalid_type(shortened(unexpected), expected))
    }

    fn invalid_value(unexpected: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self(E::invalid_value(shortened(unexpected), expected))
    }

    fn invalid_length(len: usize, expected: &dyn Expected) -> Self {
        Self(E::invalid_length(len, expected))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self(E::unknown_variant(start_of(variant, QUOTED), expected))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self(E::unknown_field(start_of(field, QUOTED), expected))
    }

    fn missing_field(field: &'static str) -> Self {
        Self(E::missing_field(field))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self(E::duplicate_field(field))
    }
}

impl<E: fmt::Display> fmt::Display for Brief<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<E: de::Error> Error for Brief<E> {}

/// Displays up to `MESSAGE` bytes.
struct Cut<'a>(&'a dyn fmt::Display);

impl fmt::Display for Cut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Limited<'a>(&'a mut dyn Write, usize);

        impl Write for Limited<'_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                let fits = start_of(text, self.1);
                self.1 = self.1.saturating_sub(text.len());
                self.0.write_str(fits)
            }
        }

        write!(Limited(f, MESSAGE), "{}", self.0)
    }
}
