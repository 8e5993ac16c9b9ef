//! Passes requests on to the real registry, unless it is told to fail them.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rowcast_tests::http;
use rowcast_tests::relay::Listener;
use rowcast_tests::servers::Registry;

#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Well,
    /// It hangs up.
    Down,
    /// It carries a request out, and holds the answer back while this lasts.
    Slow,
    Answering(u16),
}

pub struct RegistryFront {
    pub url: String,
    mood: Arc<Mutex<Mood>>,
    _listener: Listener,
}

impl RegistryFront {
    pub fn start(registry: &Registry) -> Self {
        let (mood, port) = (Arc::new(Mutex::new(Mood::Well)), registry.port);
        let shared = mood.clone();
        let listener = http::serve(move |request| {
            let mood = || *shared.lock().unwrap();
            match mood() {
                Mood::Down => None,
                Mood::Answering(status) => Some((status, "{}".into())),
                Mood::Well | Mood::Slow => {
                    let reply = request.pass_to(port);
                    while mood() == Mood::Slow {
                        thread::sleep(Duration::from_millis(50));
                    }
                    reply
                }
            }
        });
        let url = registry.url().replace(&format!(":{port}/"), &format!(":{}/", listener.port()));
        Self { url, mood, _listener: listener }
    }

    pub fn set(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }
}
