//! A proxy in front of the real registry, which counts requests or answers some of them itself.

use rowcast_tests::connector::Connector;
use rowcast_tests::http::{self, Received, Reply};
use rowcast_tests::relay::Listener;

use crate::scenario::Scenario;

/// A connector whose requests get what `answer` gives, or else go on to the real registry.
pub fn intercepted(
    s: &Scenario,
    answer: impl Fn(&Received) -> Option<Reply> + Send + Sync + 'static,
) -> (Connector, Listener) {
    let registry = &s.connector.servers.registry;
    let port = registry.port;
    let proxy = http::serve(move |request| answer(request).or_else(|| request.pass_to(port)));
    let url = registry.url().replace(&format!(":{port}/"), &format!(":{}/", proxy.port()));
    (s.connector.with(&[("schema.registry.url", &url)]), proxy)
}
