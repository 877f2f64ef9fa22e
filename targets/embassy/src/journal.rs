//! The latest events, as text. When its budget is full it forgets old ones, and so never fails.

use crate::memory::JOURNAL;
use core::fmt::Arguments;
use memcx::{AllocError, shared};

const LINES: usize = 12;

pub struct Journal(shared::Vec<'static, shared::String<'static>>);

impl Journal {
    pub const fn new() -> Self {
        Self(shared::Vec::new_in(&JOURNAL))
    }

    /// Adds a line, and forgets the oldest ones until it fits.
    pub fn note(&mut self, event: Arguments) {
        if self.0.len() == LINES {
            self.forget_oldest();
        }
        while self.push(event).is_err() && self.forget_oldest() {}
    }

    fn push(&mut self, event: Arguments) -> Result<(), AllocError> {
        let mut line = shared::String::new_in(&JOURNAL);
        line.push_fmt(event)?;
        self.0.push(line)
    }

    /// Says whether there was one.
    fn forget_oldest(&mut self) -> bool {
        self.0.remove(0).is_ok()
    }
}
