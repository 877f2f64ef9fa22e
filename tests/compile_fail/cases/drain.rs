//! A drain and uninitialised room borrow what they came from.

use memcx::{Child, Drain, String, Vec};

fn a_list_cannot_move_under_its_drain(mut list: Vec<'_, u8>) {
    let drain = list.drain(..);
    let _ = list.push(1); //~ E0499 more than once
    drop(drain);
}

fn a_string_cannot_be_read_while_it_has_a_gap(mut text: String<'_>) {
    let drain = text.drain(..);
    let _ = text.len(); //~ E0502 also borrowed as mutable
    drop(drain);
}

fn a_drain_cannot_outlive_its_list<'cx>(mut list: Vec<'cx, u8>) -> Drain<'cx, u8> {
    list.drain(..).unwrap() //~ E0515 cannot return value
}

fn room_does_not_survive_a_reset(mut child: Child<'_>) {
    let room = child.alloc_uninit::<u8>().unwrap();
    child.reset(); //~ E0502 also borrowed as immutable
    room.write(1);
}

fn main() {}
