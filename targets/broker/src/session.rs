//! Each line that a client sends goes to every client. One that takes too much is disconnected.

use crate::memory::{BUDGETS, MESSAGES, SLOTS};
use core::{cell::RefCell, mem};
use critical_section::Mutex;
use memcx::{AllocError, SharedContext, shared};
use smoltcp::socket::tcp::{Socket, SocketBuffer, State};

pub const PORT: u16 = 1883;
const BUFFER: usize = 128;
/// The most messages that wait for one client. A slow one would otherwise keep them all.
const BACKLOG: usize = 8;

type Message = shared::Arc<'static, [u8]>;

struct Session {
    line: shared::Vec<'static, u8>,
    outbox: shared::Deque<'static, Message>,
    is_stuck: bool,
}

impl Session {
    fn new(budget: &'static SharedContext) -> Self {
        let (line, outbox) = (shared::Vec::new_in(budget), shared::Deque::new_in(budget));
        Self { line, outbox, is_stuck: false }
    }
}

static SESSIONS: Mutex<RefCell<[Option<Session>; SLOTS]>> =
    Mutex::new(RefCell::new([const { None }; SLOTS]));

fn with_sessions<R>(f: impl FnOnce(&mut [Option<Session>; SLOTS]) -> R) -> R {
    critical_section::with(|cs| f(&mut SESSIONS.borrow_ref_mut(cs)))
}

/// Call it once for each slot, since the buffers are never freed.
pub fn socket_in(budget: &'static SharedContext) -> Result<Socket<'static>, AllocError> {
    let buffer = || shared::Box::new_in([0; BUFFER], budget).map(shared::Box::leak);
    Ok(Socket::new(SocketBuffer::new(&mut buffer()?[..]), SocketBuffer::new(&mut buffer()?[..])))
}

/// Call it for each slot after each poll of the interface.
pub fn serve(slot: usize, socket: &mut Socket<'_>) {
    match socket.state() {
        State::Closed if socket.remote_endpoint().is_none() => {
            // The table's lock has been given up by the time that the session is dropped.
            drop(with_sessions(|sessions| sessions[slot].take()));
            socket.listen(PORT).expect("the socket is closed");
        }
        State::Established if exchange(slot, socket).is_none() => socket.abort(),
        State::CloseWait => socket.close(),
        _ => {}
    }
}

/// Moves a message out and some bytes in. `None` if the session has to end.
fn exchange(slot: usize, socket: &mut Socket<'_>) -> Option<()> {
    let line = with_sessions(|sessions| {
        let session = sessions[slot].get_or_insert_with(|| Session::new(&BUDGETS[slot]));
        if session.is_stuck {
            return None;
        }
        if socket.send_queue() == 0
            && let Some(message) = session.outbox.pop_front()
        {
            socket.send_slice(&message).ok()?;
        }
        let mut take = |bytes: &mut [u8]| {
            let piece = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            (piece.len(), session.line.extend_from_slice(piece))
        };
        socket.recv(&mut take).ok()?.ok()?;
        let empty = shared::Vec::new_in(&BUDGETS[slot]);
        Some(session.line.ends_with(b"\n").then(|| mem::replace(&mut session.line, empty)))
    })?;
    match line {
        Some(line) if line.len() > BUFFER => None,
        Some(line) => publish(&line).ok(),
        None => Some(()),
    }
}

/// All the clients share one copy. One that cannot take it loses its session.
fn publish(line: &[u8]) -> Result<(), AllocError> {
    let message = shared::Arc::from_slice_in(line, &MESSAGES)?;
    with_sessions(|sessions| {
        for Session { outbox, is_stuck, .. } in sessions.iter_mut().flatten() {
            *is_stuck |= outbox.len() == BACKLOG || outbox.push_back(message.clone()).is_err();
        }
    });
    Ok(())
}
