//! A broker with two clients, over real TCP. In each round one of them misbehaves and is disconnected,
//! the other goes on, and the memory comes back. `session.rs` is the part to copy.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

mod loopback;
mod memory;
mod session;

use loopback::Loopback;
use memory::{ARENA, BUDGETS, MESSAGES, OUTSIDE, SLOTS, SYSTEM};
use semihosting::println;
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::tcp::Socket;
use smoltcp::time::{Duration, Instant};
use smoltcp::wire::{HardwareAddress, IpAddress, IpCidr};

const ADDRESS: IpAddress = IpAddress::v4(127, 0, 0, 1);
const ROUNDS: u16 = 20;

struct Network<'a> {
    interface: Interface,
    device: Loopback,
    sockets: SocketSet<'a>,
    servers: [SocketHandle; SLOTS],
    now: Instant,
}

impl<'a> Network<'a> {
    /// Runs the broker for long enough that all that was sent has arrived.
    fn settle(&mut self) {
        for _ in 0..10 {
            self.now += Duration::from_millis(50);
            self.interface.poll(self.now, &mut self.device, &mut self.sockets);
            for (slot, &server) in self.servers.iter().enumerate() {
                session::serve(slot, self.sockets.get_mut(server));
            }
        }
    }

    fn client(&mut self, handle: SocketHandle) -> &mut Socket<'a> {
        self.sockets.get_mut(handle)
    }

    fn connect(&mut self, client: SocketHandle, port: u16) {
        let socket = self.sockets.get_mut::<Socket>(client);
        socket.connect(self.interface.context(), (ADDRESS, session::PORT), port).unwrap();
        self.settle();
    }

    /// Each of `hearers` must get the line.
    fn say(&mut self, speaker: SocketHandle, line: &[u8], hearers: &[SocketHandle]) {
        assert_eq!(self.client(speaker).send_slice(line), Ok(line.len()));
        self.settle();
        for &hearer in hearers {
            let mut heard = [0; 128];
            let len = self.client(hearer).recv_slice(&mut heard).unwrap();
            assert_eq!(&heard[..len], line);
        }
    }
}

/// The live bytes of the rogue's session, and of the messages.
fn in_use() -> [usize; 2] {
    SYSTEM.trim();
    [&BUDGETS[1], &MESSAGES].map(|context| context.stats().held - context.stats().free)
}

#[board::entry]
fn main() -> ! {
    let (mut device, now) = (Loopback::new(), Instant::ZERO);
    let mut interface = Interface::new(Config::new(HardwareAddress::Ip), &mut device, now);
    interface.update_ip_addrs(|addresses| addresses.push(IpCidr::new(ADDRESS, 8)).unwrap());
    let mut storage = [SocketStorage::EMPTY; SLOTS + 2];
    let mut sockets = SocketSet::new(&mut storage[..]);
    let servers = BUDGETS.each_ref().map(|budget| sockets.add(session::socket_in(budget).unwrap()));
    let [honest, rogue] = [(); 2].map(|()| sockets.add(session::socket_in(&OUTSIDE).unwrap()));
    let mut network = Network { interface, device, sockets, servers, now };
    network.settle();
    network.connect(honest, 1000);

    MESSAGES.init().unwrap();
    let idle = in_use();
    for round in 0..ROUNDS {
        network.connect(rogue, 2000 + round);
        network.say(rogue, b"hello\n", &[honest, rogue]);
        for step in 0.. {
            assert!(step < 100, "the rogue was never disconnected");
            match (network.client(rogue).is_open(), round % 2) {
                (false, _) => break,
                // A line that never ends.
                (true, 0) => _ = network.client(rogue).send_slice(&[b'x'; 100]),
                // It stops reading.
                (true, _) => {}
            }
            network.say(honest, b"boiler room: 21.5 C\n", &[honest]);
        }
        assert_eq!(in_use(), idle, "the rogue's session has left something behind");
    }

    let report = SYSTEM.report::<5>();
    println!("{report}");
    let refusals = [&BUDGETS[0], &BUDGETS[1], &MESSAGES].map(|it| it.stats().refusals);
    assert_eq!(refusals, [0, u32::from(ROUNDS / 2), 0]);
    assert_eq!((report.total().held, SYSTEM.check()), (ARENA.usage().used, Ok(())));
    println!("broker: ok");
    board::exit(0)
}
