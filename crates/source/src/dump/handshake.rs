//! The connection phase of MySQL's protocol: TLS, then authentication.

use mysql_common::scramble::{scramble_native, scramble_sha256};
use openssl::rsa::{Padding, Rsa};
use rowcast_decoder::Reader;

use super::Dump;
use super::packets::Packets;
use super::socket::Socket;
use crate::error::unsupported_plugin;
use crate::login::public_key_refused;
use crate::{Endpoint, SourceError, SslMode};

/// LONG_PASSWORD, PROTOCOL_41, TRANSACTIONS, SECURE_CONNECTION and PLUGIN_AUTH.
const CAPABILITIES: u32 = 0x1 | 0x200 | 0x2000 | 0x8000 | 0x8_0000;
const CLIENT_SSL: u32 = 0x800;
const UTF8MB4_GENERAL_CI: u8 = 45;
const CACHING_SHA2: &[u8] = b"caching_sha2_password";

impl Dump {
    /// Logs in and leaves. It gives the error, if there is one.
    pub(crate) fn login_error(endpoint: &Endpoint) -> Option<SourceError> {
        connect(endpoint).err()
    }
}

pub(super) fn connect(endpoint: &Endpoint) -> Result<Packets, SourceError> {
    let mut packets = Packets::new(Socket::connect(endpoint)?, endpoint.connect_timeout);
    let (offers_tls, nonce) = read_greeting(&packets.reply()?)?;
    let use_tls = match endpoint.ssl_mode {
        SslMode::Disabled => false,
        SslMode::Preferred => offers_tls,
        _ if offers_tls => true,
        _ => return Err(SourceError::no_tls()),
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
    let proof = scrambler(CACHING_SHA2)?(&nonce, password);
    response.extend(
        [endpoint.user.as_bytes(), &[0, proof.len() as u8], &proof, CACHING_SHA2, &[0]].concat(),
    );
    packets.send(&response)?;
    authenticate(&mut packets, nonce, endpoint)?;
    Ok(packets)
}

fn read_greeting(greeting: &[u8]) -> Result<(bool, Vec<u8>), SourceError> {
    let mut reader = Reader::new(greeting);
    if reader.u8()? != 10 {
        return Err(SourceError::unexpected_reply());
    }
    let (_version, _connection_id) = (reader.until_nul()?, reader.u32()?);
    let (nonce_start, _filler, capabilities) = (reader.take(8)?, reader.u8()?, reader.u16()?);
    let (_status_and_reserved, nonce_end) = (reader.take(16)?, reader.take(12)?);
    Ok((u32::from(capabilities) & CLIENT_SSL != 0, [nonce_start, nonce_end].concat()))
}

fn authenticate(
    packets: &mut Packets,
    mut nonce: Vec<u8>,
    endpoint: &Endpoint,
) -> Result<(), SourceError> {
    const REQUEST_PUBLIC_KEY: u8 = 2;
    let password = endpoint.password.0.as_bytes();
    let terminated = [password, &[0]].concat();
    // The longest exchange is a switch, a demand for the password, the key and the verdict.
    for _ in 0..4 {
        match packets.reply()?.as_slice() {
            [0, ..] => return Ok(()),
            [0xfe] => return Err(unsupported_plugin("mysql_old_password")),
            [0xfe, switch @ ..] => {
                let mut reader = Reader::new(switch);
                let plugin = reader.until_nul()?;
                // Other plugins may send no nonce, and are refused by name first.
                let scramble = scrambler(plugin)?;
                nonce = reader.take(20)?.to_vec();
                packets.send(&scramble(&nonce, password))?;
            }
            // The server's cache knew the password.
            [1, 3] => {}
            [1, 4] if packets.socket.is_encrypted() => packets.send(&terminated)?,
            // A key that was not asked for is no more trusted than one that was.
            [1, ..] if !endpoint.allows_public_key_retrieval => return Err(public_key_refused()),
            [1, 4] => packets.send(&[REQUEST_PUBLIC_KEY])?,
            [1, public_key @ ..] => {
                let masked: Vec<u8> =
                    terminated.iter().zip(nonce.iter().cycle()).map(|(a, b)| a ^ b).collect();
                packets.send(
                    &encrypt(&masked, public_key).ok_or_else(SourceError::unexpected_reply)?,
                )?;
            }
            _ => break,
        }
    }
    Err(SourceError::unexpected_reply())
}

/// Makes a proof from a nonce and a password. An empty password has an empty proof.
type Scrambler = fn(&[u8], &[u8]) -> Vec<u8>;

fn scrambler(plugin: &[u8]) -> Result<Scrambler, SourceError> {
    match plugin {
        CACHING_SHA2 => Ok(|nonce, password| {
            scramble_sha256(nonce, password).map(Vec::from).unwrap_or_default()
        }),
        b"mysql_native_password" => Ok(|nonce, password| {
            scramble_native(nonce, password).map(Vec::from).unwrap_or_default()
        }),
        other => Err(unsupported_plugin(&String::from_utf8_lossy(other))),
    }
}

fn encrypt(message: &[u8], public_key: &[u8]) -> Option<Vec<u8>> {
    let key = Rsa::public_key_from_pem(public_key).ok()?;
    let mut encrypted = vec![0; key.size() as usize];
    key.public_encrypt(message, &mut encrypted, Padding::PKCS1_OAEP).ok()?;
    Some(encrypted)
}
