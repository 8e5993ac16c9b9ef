//! Passes requests on to the real registry, unless it is told to fail them.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rowcast_tests::http;
use rowcast_tests::relay::Listener;
use rowcast_tests::servers::Registry;

/// How the proxy treats requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Behaviour {
    Healthy,
    /// The proxy hangs up.
    Down,
    /// The proxy passes each request on, and holds the answer back until the behaviour changes.
    Slow,
    Answering(u16),
}

/// A running proxy in front of the registry.
pub struct RegistryProxy {
    pub url: String,
    behaviour: Arc<Mutex<Behaviour>>,
    _listener: Listener,
}

impl RegistryProxy {
    pub fn start(registry: &Registry) -> Self {
        let (behaviour, port) = (Arc::new(Mutex::new(Behaviour::Healthy)), registry.port);
        let shared = behaviour.clone();
        let listener = http::serve(move |request| {
            let behaviour = || *shared.lock().unwrap();
            match behaviour() {
                Behaviour::Down => None,
                Behaviour::Answering(status) => Some((status, "{}".into())),
                Behaviour::Healthy | Behaviour::Slow => {
                    let reply = request.pass_to(port);
                    while behaviour() == Behaviour::Slow {
                        thread::sleep(Duration::from_millis(50));
                    }
                    reply
                }
            }
        });
        let url = registry.url().replace(&format!(":{port}/"), &format!(":{}/", listener.port()));
        Self { url, behaviour, _listener: listener }
    }

    pub fn set(&self, behaviour: Behaviour) {
        *self.behaviour.lock().unwrap() = behaviour;
    }
}
