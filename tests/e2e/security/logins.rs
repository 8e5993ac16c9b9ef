//! What a server that is not trusted can get out of a login, and logins that rowcast lacks.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use rowcast_tests::certificates::Certificate;
use rowcast_tests::connector::Connector;
use rowcast_tests::relay::Listener;
use rowcast_tests::servers::mysql::GRANTS;

use super::{TABLE, is_refused, publishes};
use crate::scenario::Scenario;

const DEMAND_FOR_THE_PASSWORD: &[u8] = &[1, 4];

fn send(mut stream: &TcpStream, sequence: u8, packet: &[u8]) -> io::Result<()> {
    let header = (packet.len() as u32 | u32::from(sequence) << 24).to_le_bytes();
    stream.write_all(&[&header, packet].concat())
}

fn receive(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let mut packet = vec![0; u32::from_le_bytes(header) as usize & 0xff_ffff];
    stream.read_exact(&mut packet).map(|()| packet)
}

/// A server with no TLS. It answers each packet of a login with the next of its replies.
struct FakeMysql {
    listener: Listener,
    /// What each connection has sent.
    heard: Arc<Mutex<Vec<Vec<Vec<u8>>>>>,
}

impl FakeMysql {
    fn start(replies: Vec<Vec<u8>>) -> Self {
        let heard = Arc::<Mutex<Vec<Vec<Vec<u8>>>>>::default();
        let hearing = heard.clone();
        let serve = move |client: TcpStream| -> io::Result<()> {
            send(&client, 0, &greeting())?;
            let response = receive(&client)?;
            let number = {
                let mut all = hearing.lock().unwrap();
                all.push(vec![response]);
                all.len() - 1
            };
            for (reply, sequence) in replies.iter().zip((2..).step_by(2)) {
                send(&client, sequence, reply)?;
                let packet = receive(&client)?;
                hearing.lock().unwrap()[number].push(packet);
            }
            Ok(())
        };
        Self {
            listener: Listener::start(("127.0.0.1", 0), move |client| drop(serve(client))),
            heard,
        }
    }

    fn in_place_of(&self, connector: &Connector) -> Connector {
        connector.with(&[("database.port", &self.listener.port().to_string())])
    }
}

fn greeting() -> Vec<u8> {
    // LONG_PASSWORD, PROTOCOL_41 and SECURE_CONNECTION, and after the status PLUGIN_AUTH.
    let flags = [0, 0x01, 0x82, 45, 2, 0, 0x08, 0, 21];
    let parts: [&[u8]; 5] = [
        b"\x0a8.4.0\0\x01\0\0\0abcdefgh",
        &flags,
        &[0; 10],
        b"ijklmnopqrst\0",
        b"caching_sha2_password\0",
    ];
    parts.concat()
}

#[test]
fn a_server_with_no_tls_gets_no_login_once_an_authority_is_named() {
    let (s, fake) = (Scenario::new(), FakeMysql::start(vec![DEMAND_FOR_THE_PASSWORD.into()]));
    let authority = Certificate::authority("MySQL's CA");
    let file = authority.pem_file();
    for mode in ["", "preferred"] {
        for setting in ["database.ssl.ca", "database.ssl.truststore"] {
            let settings = [("database.ssl.mode", mode), (setting, &file)];
            fake.in_place_of(&s.connector).with(&settings).run().is_refused(&["offers no TLS"]);
        }
    }
    assert!(fake.heard.lock().unwrap().is_empty());
}

#[test]
fn no_public_key_is_asked_for_when_that_is_forbidden() {
    let mut s = Scenario::new().started(TABLE);
    s.own_account(GRANTS, "");
    let plain = s.connector.with(&[("database.ssl.mode", "disabled")]);
    let forbidding = plain.with(&[("database.allowPublicKeyRetrieval", "false")]);
    // The server wants the whole password until one login has put it in its cache.
    is_refused(&s, &forbidding, &["allowPublicKeyRetrieval"]);
    publishes(&s, &forbidding.with(&[("database.ssl.mode", "preferred")]));
    publishes(&s, &forbidding);

    let demand = vec![DEMAND_FOR_THE_PASSWORD.to_vec()];
    let unasked_key = vec![b"\x01-----BEGIN PUBLIC KEY-----".to_vec()];
    for (replies, mode) in [(demand.clone(), ""), (demand, "disabled"), (unasked_key, "disabled")] {
        let fake = FakeMysql::start(replies);
        let settings = [("driver.allowPublicKeyRetrieval", "false"), ("database.ssl.mode", mode)];
        fake.in_place_of(&s.connector)
            .with(&settings)
            .run()
            .is_refused(&["allowPublicKeyRetrieval"]);
        let heard = fake.heard.lock().unwrap();
        assert!(!heard.is_empty() && heard.iter().all(|packets| packets.len() == 1), "{heard:?}");
    }
}

#[test]
fn a_login_plugin_that_rowcast_lacks_is_refused_by_name() {
    let s = Scenario::new();
    let switch = |plugin: &str, nonce| [&[0xfe], plugin.as_bytes(), &[0], &vec![7; nonce]].concat();
    let parsec_salt = [&[1, b'P', 0][..], &[7; 18]].concat();
    for (plugin, nonce, commands) in [
        ("parsec", 32, &["check", "run", "schema", "verify", "resync"][..]),
        ("mysql_clear_password", 0, &["run"]),
        ("mysql_old_password", 8, &["run"]),
        ("dialog", 1, &["run"]),
    ] {
        let fake = FakeMysql::start(vec![switch(plugin, nonce), parsec_salt.clone()]);
        for &command in commands {
            let arguments = if matches!(command, "schema" | "resync") { &["d.t"][..] } else { &[] };
            let run = fake.in_place_of(&s.connector).cli(command, arguments).exits(2);
            assert!(
                (run.stdout.clone() + &run.stderr).contains(&format!("uses {plugin}")),
                "{command}: {run}"
            );
        }
    }
}
