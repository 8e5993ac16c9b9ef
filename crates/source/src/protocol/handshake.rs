//! The connection phase of MySQL's protocol: TLS, then authentication.

use mysql_common::scramble::{create_response_for_ed25519, scramble_native, scramble_sha256};
use openssl::rsa::{Padding, Rsa};
use rowcast_decoder::Reader;

use super::packets::Packets;
use super::socket::Socket;
use crate::dialect::Dialect;
use crate::endpoint::{Endpoint, SslMode};
use crate::error::WireError;

/// LONG_PASSWORD, LONG_FLAG, PROTOCOL_41, TRANSACTIONS, SECURE_CONNECTION, MULTI_STATEMENTS,
/// MULTI_RESULTS and PLUGIN_AUTH.
const CAPABILITIES: u32 = 0x1 | 0x4 | 0x200 | 0x2000 | 0x8000 | 0x1_0000 | 0x2_0000 | 0x8_0000;
const CLIENT_SSL: u32 = 0x800;
const UTF8MB4_GENERAL_CI: u8 = 45;
const CACHING_SHA2: &[u8] = b"caching_sha2_password";

/// What a server says first.
struct Greeting {
    dialect: Dialect,
    offers_tls: bool,
    /// The proof of the password is made with it.
    nonce: Vec<u8>,
}

/// Connects and logs in.
pub(crate) fn connect(endpoint: &Endpoint) -> Result<(Packets, Dialect), WireError> {
    log_in(endpoint).map_err(|error| error.during_login(endpoint))
}

fn log_in(endpoint: &Endpoint) -> Result<(Packets, Dialect), WireError> {
    let mut packets = Packets::new(Socket::connect(endpoint)?, endpoint.connect_timeout);
    let Greeting { dialect, offers_tls, nonce } = read_greeting(&packets.reply()?)?;
    let use_tls = match endpoint.ssl_mode {
        SslMode::Disabled => false,
        SslMode::Preferred => offers_tls,
        _ if offers_tls => true,
        _ => return Err(WireError::no_tls()),
    };
    let mut response = (CAPABILITIES | if use_tls { CLIENT_SSL } else { 0 }).to_le_bytes().to_vec();
    response.extend((1u32 << 30).to_le_bytes());
    response.push(UTF8MB4_GENERAL_CI);
    response.extend([0; 23]);
    if use_tls {
        packets.send(&response)?;
        packets.start_tls(endpoint)?;
    }
    let password = endpoint.password.0.as_bytes();
    let proof = Plugin::CachingSha2.proof(&nonce, password);
    response.extend(
        [endpoint.user.as_bytes(), &[0, proof.len() as u8], &proof, CACHING_SHA2, &[0]].concat(),
    );
    packets.send(&response)?;
    authenticate(&mut packets, nonce, endpoint)?;
    Ok((packets, dialect))
}

fn read_greeting(greeting: &[u8]) -> Result<Greeting, WireError> {
    let mut reader = Reader::new(greeting);
    if reader.u8()? != 10 {
        return Err(WireError::unexpected_reply());
    }
    let (version, _connection_id) = (String::from_utf8_lossy(reader.until_nul()?), reader.u32()?);
    let (nonce_start, _filler, capabilities) = (reader.take(8)?, reader.u8()?, reader.u16()?);
    let (_status_and_reserved, nonce_end) = (reader.take(16)?, reader.take(12)?);
    Ok(Greeting {
        dialect: Dialect::of_version(&version),
        offers_tls: u32::from(capabilities) & CLIENT_SSL != 0,
        nonce: [nonce_start, nonce_end].concat(),
    })
}

fn authenticate(
    packets: &mut Packets,
    mut nonce: Vec<u8>,
    endpoint: &Endpoint,
) -> Result<(), WireError> {
    const REQUEST_PUBLIC_KEY: u8 = 2;
    let password = endpoint.password.0.as_bytes();
    let terminated = [password, &[0]].concat();
    // The server sends at most a switch of plugin, a demand for the password, its key and the
    // result.
    for _ in 0..4 {
        match packets.reply()?.as_slice() {
            [0, ..] => return Ok(()),
            [0xfe] => return Err(WireError::unsupported_plugin("mysql_old_password")),
            [0xfe, switch @ ..] => {
                let mut reader = Reader::new(switch);
                let plugin = Plugin::named(reader.until_nul()?)?;
                nonce = reader.take(plugin.nonce_size())?.to_vec();
                packets.send(&plugin.proof(&nonce, password))?;
            }
            // The server's cache knew the password.
            [1, 3] => {}
            [1, 4] if packets.socket.is_encrypted() => packets.send(&terminated)?,
            // This also refuses a public key that the server sends without being asked.
            [1, ..] if !endpoint.allows_public_key_retrieval => {
                return Err(WireError::public_key_refused());
            }
            [1, 4] => packets.send(&[REQUEST_PUBLIC_KEY])?,
            [1, public_key @ ..] => {
                let masked: Vec<u8> =
                    terminated.iter().zip(nonce.iter().cycle()).map(|(a, b)| a ^ b).collect();
                packets
                    .send(&encrypt(&masked, public_key).ok_or_else(WireError::unexpected_reply)?)?;
            }
            _ => break,
        }
    }
    Err(WireError::unexpected_reply())
}

/// A way of logging in.
#[derive(Clone, Copy, PartialEq)]
enum Plugin {
    CachingSha2,
    Native,
    Ed25519,
}

impl Plugin {
    fn named(name: &[u8]) -> Result<Self, WireError> {
        match name {
            CACHING_SHA2 => Ok(Self::CachingSha2),
            b"mysql_native_password" => Ok(Self::Native),
            b"client_ed25519" => Ok(Self::Ed25519),
            other => Err(WireError::unsupported_plugin(&String::from_utf8_lossy(other))),
        }
    }

    fn nonce_size(self) -> usize {
        if self == Self::Ed25519 { 32 } else { 20 }
    }

    /// Under MySQL's two plugins, an empty password has an empty proof.
    fn proof(self, nonce: &[u8], password: &[u8]) -> Vec<u8> {
        match self {
            Self::CachingSha2 => {
                scramble_sha256(nonce, password).map(Vec::from).unwrap_or_default()
            }
            Self::Native => scramble_native(nonce, password).map(Vec::from).unwrap_or_default(),
            Self::Ed25519 => create_response_for_ed25519(password, nonce).into(),
        }
    }
}

fn encrypt(message: &[u8], public_key: &[u8]) -> Option<Vec<u8>> {
    let key = Rsa::public_key_from_pem(public_key).ok()?;
    let mut encrypted = vec![0; key.size() as usize];
    key.public_encrypt(message, &mut encrypted, Padding::PKCS1_OAEP).ok()?;
    Some(encrypted)
}
