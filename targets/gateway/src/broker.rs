//! The table of connections, and what to do when memory runs out.

use crate::mqtt::{self, Error, Packet};
use memcx::{AllocError, AllocSet, Bump, Child, Config, Context, Data, Owned, Vec};

/// The number of network links. Each has at most one connection.
pub const LINKS: usize = 5;

/// The limits add up to more than the arena, as they do where most clients are idle.
const CONNECTION: Config<AllocSet> = Config::alloc_set("connection").keeper(384).limit(3072);
const MESSAGE: Config<Bump> = Config::bump("message").keeper(256);

/// All of it is in the connection's own context, so closing a connection cannot leak.
struct Session<'cx> {
    client: &'cx str,
    filters: Vec<'cx, &'cx str>,
    /// Packets that wait for the link.
    outbox: Vec<'cx, Vec<'cx, u8>>,
}

impl Data for Session<'static> {
    type Of<'cx> = Session<'cx>;
}

type Connection<'root> = Owned<Child<'root>, Session<'static>>;

pub struct Broker<'root> {
    root: &'root Context,
    connections: [Option<Connection<'root>>; LINKS],
    last_shortage: Option<AllocError>,
}

impl<'root> Broker<'root> {
    pub fn new(root: &'root Context) -> Self {
        Self { root, connections: [const { None }; LINKS], last_shortage: None }
    }

    pub fn is_open(&self, link: usize) -> bool {
        self.connections[link].is_some()
    }

    /// Why a connection was closed for want of memory, if one was since the last call.
    pub fn take_shortage(&mut self) -> Option<AllocError> {
        self.last_shortage.take()
    }

    /// Handles a packet from a link. An error closes that link's connection.
    pub fn receive(&mut self, link: usize, bytes: &[u8]) -> Result<(), Error> {
        self.handle(link, bytes).inspect_err(|_| self.close(link))
    }

    /// Passes the link's waiting packets to `write`, oldest first, and frees them.
    pub fn transmit(&mut self, link: usize, mut write: impl FnMut(&[u8])) {
        if let Some(connection) = &mut self.connections[link] {
            connection.with_mut(|_, session| {
                session.outbox.iter().for_each(|packet| write(packet));
                session.outbox.clear();
            });
        }
    }

    fn handle(&mut self, link: usize, bytes: &[u8]) -> Result<(), Error> {
        let root = self.root;
        let scratch = self.retry(link, |_| Ok(root.child_with(MESSAGE)?))?;
        match (self.retry(link, |_| mqtt::parse(&scratch, bytes))?, self.is_open(link)) {
            (Packet::Connect { client }, false) => {
                self.connections[link] = Some(self.retry(link, |_| connect(root, link, client))?);
                self.send(&scratch, link, mqtt::CONNACK, &[&[0, 0]])
            }
            (Packet::Subscribe { id, filters }, true) => {
                for filter in filters {
                    self.update(link, |cx, session| session.filters.push(cx.alloc_str(filter)?))?;
                }
                let granted = || scratch.alloc_slice_fill_with(filters.len(), |_| 0);
                let granted = self.retry(link, |_| Ok(granted()?))?;
                self.send(&scratch, link, mqtt::SUBACK, &[id, granted])
            }
            (Packet::Publish { id, topic, payload }, true) => {
                let body = [&(topic.len() as u16).to_be_bytes(), topic.as_bytes(), payload];
                let packet =
                    self.retry(link, |_| Ok(mqtt::encode(&scratch, mqtt::PUBLISH, &body)?))?;
                for subscriber in 0..LINKS {
                    if self.subscribes(subscriber, topic) {
                        self.enqueue(subscriber, packet)?;
                    }
                }
                id.map_or(Ok(()), |id| self.send(&scratch, link, mqtt::PUBACK, &[id]))
            }
            (Packet::Ping, true) => self.send(&scratch, link, mqtt::PINGRESP, &[]),
            (Packet::Disconnect, true) => {
                self.close(link);
                Ok(())
            }
            _ => Err(Error::Protocol),
        }
    }

    fn subscribes(&self, link: usize, topic: &str) -> bool {
        self.connections[link].as_ref().is_some_and(|connection| {
            connection.with(|session| session.filters.iter().any(|it| mqtt::matches(it, topic)))
        })
    }

    fn send(&mut self, cx: &Context, link: usize, first: u8, body: &[&[u8]]) -> Result<(), Error> {
        let packet = self.retry(link, |_| Ok(mqtt::encode(cx, first, body)?))?;
        self.enqueue(link, packet)
    }

    fn enqueue(&mut self, link: usize, packet: &[u8]) -> Result<(), Error> {
        self.update(link, |cx, session| {
            let mut copy = Vec::with_capacity_in(packet.len(), cx)?;
            copy.extend_from_slice(packet)?;
            session.outbox.push(copy)
        })
    }

    /// Changes a link's session, unless its connection is closed to make room.
    fn update(
        &mut self,
        link: usize,
        change: impl for<'cx> Fn(&'cx Context<AllocSet>, &mut Session<'cx>) -> Result<(), AllocError>,
    ) -> Result<(), Error> {
        self.retry(link, |broker| match &mut broker.connections[link] {
            Some(connection) => Ok(connection.with_mut(&change)?),
            None => Ok(()),
        })
    }

    /// Closes connections until `step` has the memory that it needs for `link`.
    fn retry<T>(
        &mut self,
        link: usize,
        mut step: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            match step(self) {
                Err(Error::Memory(error)) => self.make_room(link, error)?,
                result => return result,
            }
        }
    }

    /// Logs who holds the memory. Then closes the connection that is over its limit, or else the
    /// one that holds most.
    #[cold]
    fn make_room(&mut self, link: usize, error: AllocError) -> Result<(), AllocError> {
        defmt::warn!("{} on link {}\n{}", error, link, self.root.report::<8>());
        let suspects = if error == AllocError::LimitExceeded { link..link + 1 } else { 0..LINKS };
        let holders = suspects.filter_map(|link| {
            let connection = self.connections[link].as_mut()?;
            Some((connection.with_mut(|cx, _| cx.stats().held), link))
        });
        let (_, victim) = holders.max().ok_or(error)?;
        if let Some(connection) = self.connections[victim].take() {
            connection.with(|session| defmt::warn!("closing #{}, {}", victim, session.client));
        }
        self.last_shortage = Some(error);
        Ok(())
    }

    fn close(&mut self, link: usize) {
        let connection = self.connections[link].take();
        if cfg!(feature = "plant-leak") && link == 0 {
            core::mem::forget(connection);
        }
    }
}

fn connect<'root>(
    root: &'root Context,
    link: usize,
    client: &str,
) -> Result<Connection<'root>, Error> {
    Owned::new(root.child_with(CONNECTION.id(link as u32))?, |cx| {
        let client = cx.alloc_str(client)?;
        Ok(Session { client, filters: Vec::new_in(cx), outbox: Vec::new_in(cx) })
    })
}
