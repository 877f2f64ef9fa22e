//! Seeing what is dropped or called, and panicking on purpose.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

/// The numbers of the items that were dropped and the callbacks that were called, in order.
#[derive(Clone, Debug, Default)]
pub struct Drops(Arc<Mutex<Vec<usize>>>);

#[derive(Debug)]
pub struct Item {
    pub number: usize,
    /// Dropping or cloning it panics.
    pub explosive: bool,
    drops: Drops,
}

impl Drops {
    pub fn item(&self, number: usize) -> Item {
        Item { number, explosive: false, drops: self.clone() }
    }

    pub fn bomb(&self, number: usize) -> Item {
        Item { number, explosive: true, drops: self.clone() }
    }

    /// Notes its number when it is called, and not when it is only dropped.
    pub fn callback(&self, number: usize) -> impl FnOnce() + Send + use<> {
        let drops = self.clone();
        move || drop(drops.item(number))
    }

    pub fn take(&self) -> Vec<usize> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub fn take_sorted(&self) -> Vec<usize> {
        let mut numbers = self.take();
        numbers.sort_unstable();
        numbers
    }
}

impl Clone for Item {
    fn clone(&self) -> Self {
        if self.explosive {
            blow_up();
        }
        self.drops.item(self.number)
    }
}

impl Drop for Item {
    fn drop(&mut self) {
        self.drops.0.lock().unwrap().push(self.number);
        if self.explosive && !std::thread::panicking() {
            blow_up();
        }
    }
}

struct OnPurpose;

/// Panics without a message.
pub fn blow_up() -> ! {
    resume_unwind(Box::new(OnPurpose))
}

/// Runs `work`, which must end in `blow_up` and in no other panic.
#[track_caller]
pub fn must_unwind(work: impl FnOnce()) {
    let payload = catch_unwind(AssertUnwindSafe(work)).expect_err("there was no panic");
    if !payload.is::<OnPurpose>() {
        resume_unwind(payload);
    }
}
