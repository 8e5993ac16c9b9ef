//! Holds up one Kafka request, or its reply. That gives a fault an exact moment with no hook in
//! rowcast. The broker must advertise the relay's port.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Listener, connect};

/// The kinds of Kafka request that tests look for, with their API keys.
#[derive(Clone, Copy)]
pub enum Api {
    Produce = 0,
    Fetch = 1,
    ListOffsets = 2,
    Metadata = 3,
    Versions = 18,
    CreateTopics = 19,
    InitProducerId = 22,
    EndTxn = 26,
    DescribeConfigs = 32,
    SaslAuthenticate = 36,
}

/// Intercepts the traffic of all brokers' relays, by one rule at a time.
#[derive(Clone, Default)]
pub struct Interceptor(Arc<Mutex<Option<Rule>>>);

struct Rule {
    api: Api,
    holding: &'static str,
    waits_for_reply: bool,
    intercepted: Sender<Intercepted>,
}

/// A request or a reply that is held up. If this is dropped, the message is lost and its connection
/// is closed.
pub struct Intercepted {
    client: TcpStream,
    verdict: Sender<()>,
}

impl Intercepted {
    pub fn pass(self) {
        let _ = self.verdict.send(());
    }

    /// Tells the client that the connection is lost. A request can still be passed afterwards.
    pub fn hang_up(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
    }
}

impl Api {
    pub fn is_of(self, request: &[u8]) -> bool {
        request[..2] == (self as i16).to_be_bytes()
    }
}

impl Interceptor {
    /// Intercepts the next request of this kind that holds these bytes.
    pub fn request(&self, api: Api, holding: &'static str) -> Receiver<Intercepted> {
        self.set(api, holding, false)
    }

    /// Lets such a request through, and intercepts its reply.
    pub fn reply(&self, api: Api, holding: &'static str) -> Receiver<Intercepted> {
        self.set(api, holding, true)
    }

    fn set(&self, api: Api, holding: &'static str, waits_for_reply: bool) -> Receiver<Intercepted> {
        let (intercepted, catch) = mpsc::channel();
        *self.0.lock().unwrap() = Some(Rule { api, holding, waits_for_reply, intercepted });
        catch
    }

    /// Relays from `port` to the port `broker`. `rewrite` gets each request, from its API key on.
    pub fn relay(
        &self,
        port: u16,
        broker: u16,
        rewrite: impl Fn(Vec<u8>) -> Vec<u8> + Send + Sync + 'static,
    ) -> Listener {
        let interceptor = self.clone();
        Listener::start(("127.0.0.1", port), move |client| {
            let Some(server) = connect(broker) else { return };
            let link = Link { client, server, awaited: Mutex::default() };
            thread::scope(|scope| {
                scope.spawn(|| link.close_after(link.forward_replies()));
                link.close_after(link.forward_requests(&interceptor, &rewrite));
            });
        })
    }

    fn take_matching_rule(&self, request: &[u8]) -> Option<Rule> {
        self.0.lock().unwrap().take_if(|rule| {
            let wanted = rule.holding.as_bytes();
            rule.api.is_of(request)
                && (wanted.is_empty() || request.windows(wanted.len()).any(|part| part == wanted))
        })
    }
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    /// A rule, and the correlation id of the reply that it waits for.
    awaited: Mutex<Option<(Rule, Vec<u8>)>>,
}

impl Link {
    fn forward_requests(
        &self,
        interceptor: &Interceptor,
        rewrite: impl Fn(Vec<u8>) -> Vec<u8>,
    ) -> io::Result<()> {
        loop {
            let request = rewrite(read_frame(&self.client)?);
            match interceptor.take_matching_rule(&request) {
                Some(rule) if rule.waits_for_reply => {
                    *self.awaited.lock().unwrap() = Some((rule, request[4..8].into()));
                }
                Some(rule) => self.hold(&rule)?,
                None => {}
            }
            write_frame(&self.server, &request)?;
        }
    }

    fn forward_replies(&self) -> io::Result<()> {
        loop {
            let reply = read_frame(&self.server)?;
            let matched = self.awaited.lock().unwrap().take_if(|(_, id)| reply[..4] == id[..]);
            if let Some((rule, _)) = matched {
                self.hold(&rule)?;
            }
            write_frame(&self.client, &reply)?;
        }
    }

    fn hold(&self, rule: &Rule) -> io::Result<()> {
        let (verdict, awaited) = mpsc::channel();
        let _ = rule.intercepted.send(Intercepted { client: self.client.try_clone()?, verdict });
        awaited.recv().map_err(io::Error::other)
    }

    /// What was already written to the broker still reaches it.
    fn close_after(&self, _ended: io::Result<()>) {
        let _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Write));
    }
}

pub(super) fn read_frame(mut from: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame)?;
    Ok(frame)
}

pub(super) fn write_frame(mut to: &TcpStream, frame: &[u8]) -> io::Result<()> {
    to.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}
