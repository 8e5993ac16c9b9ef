//! What the registry's client and the OAuth client have in common.

use std::error::Error;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use openssl::error::ErrorStack;

/// OpenSSL's number for its TLS library, `ERR_LIB_SSL`.
const TLS_LIBRARY: i32 = 20;

/// The `SSL_R_*` codes of OpenSSL's `sslerr.h` which say that one side does not accept the other's
/// certificate. A code above 1000 is 1000 plus the number of the alert that the server sent.
const CERTIFICATE_REFUSALS: [i32; 9] = [
    134,  // CERTIFICATE_VERIFY_FAILED
    1041, // SSLV3_ALERT_NO_CERTIFICATE
    1042, // SSLV3_ALERT_BAD_CERTIFICATE
    1043, // SSLV3_ALERT_UNSUPPORTED_CERTIFICATE
    1044, // SSLV3_ALERT_CERTIFICATE_REVOKED
    1045, // SSLV3_ALERT_CERTIFICATE_EXPIRED
    1046, // SSLV3_ALERT_CERTIFICATE_UNKNOWN
    1048, // TLSV1_ALERT_UNKNOWN_CA
    1116, // TLSV13_ALERT_CERTIFICATE_REQUIRED
];

/// The value of the `Authorization` header for `user:password`.
pub(crate) fn basic_authorization(user_info: impl AsRef<[u8]>) -> String {
    format!("Basic {}", STANDARD.encode(user_info))
}

/// Whether a request failed because one side does not accept the other's certificate.
pub(crate) fn is_certificate_refusal(error: &ureq::Error) -> bool {
    let cause: Option<&dyn Error> = match error {
        ureq::Error::NativeTls(error) => Some(error),
        // Under TLS 1.3 the server's alert comes after the handshake, and so fails a read.
        ureq::Error::Io(error) => Some(error),
        _ => None,
    };
    std::iter::successors(cause.and_then(Error::source), |&cause| cause.source())
        .filter_map(|cause| cause.downcast_ref::<ErrorStack>())
        .flat_map(ErrorStack::errors)
        .any(|it| {
            it.library_code() == TLS_LIBRARY && CERTIFICATE_REFUSALS.contains(&it.reason_code())
        })
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::TcpListener;
    use std::thread;
    use std::time::Duration;

    use openssl::asn1::Asn1Time;
    use openssl::ec::{EcGroup, EcKey};
    use openssl::hash::MessageDigest;
    use openssl::nid::Nid;
    use openssl::pkey::{PKey, Private};
    use openssl::ssl::{Ssl, SslAcceptor, SslMethod, SslStream, SslVerifyMode};
    use openssl::x509::extension::SubjectAlternativeName;
    use openssl::x509::{X509, X509Name};

    use super::*;
    use crate::auth::agent;
    use rowcast_engine::settings::{Reloading, Tls};

    fn self_signed() -> (X509, PKey<Private>) {
        let group = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        let key = PKey::from_ec_key(EcKey::generate(&group).unwrap()).unwrap();
        let mut name = X509Name::builder().unwrap();
        name.append_entry_by_text("CN", "test").unwrap();
        let (name, mut builder) = (name.build(), X509::builder().unwrap());
        builder.set_version(2).unwrap();
        builder.set_subject_name(&name).unwrap();
        builder.set_issuer_name(&name).unwrap();
        builder.set_pubkey(&key).unwrap();
        builder.set_not_before(&Asn1Time::from_unix(0).unwrap()).unwrap();
        builder.set_not_after(&Asn1Time::days_from_now(1).unwrap()).unwrap();
        let context = builder.x509v3_context(None, None);
        let host = SubjectAlternativeName::new().ip("127.0.0.1").build(&context).unwrap();
        builder.append_extension(host).unwrap();
        builder.sign(&key, MessageDigest::sha256()).unwrap();
        (builder.build(), key)
    }

    #[test]
    fn a_refused_certificate_is_told_from_a_server_that_does_not_answer() {
        let ((certificate, key), (stranger, _)) = (self_signed(), self_signed());
        let demands_one = SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT;
        for (trusted, mode, expected) in [
            (&stranger, SslVerifyMode::NONE, true),
            (&certificate, demands_one, true),
            (&certificate, SslVerifyMode::NONE, false),
        ] {
            let mut server = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
            server.set_certificate(&certificate).unwrap();
            server.set_private_key(&key).unwrap();
            server.set_verify(mode);
            let ssl = Ssl::new(server.build().context()).unwrap();
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("https://{}/", listener.local_addr().unwrap());
            thread::spawn(move || {
                let mut stream = SslStream::new(ssl, listener.accept().unwrap().0).unwrap();
                // Hanging up before the client has read an alert could lose that alert.
                if stream.accept().is_err() {
                    let _ = stream.get_mut().read_to_end(&mut Vec::new());
                }
            });
            let trusted = String::from_utf8(trusted.to_pem().unwrap()).ok();
            let agent = agent(
                &Reloading::fixed(Tls { trusted, identity: None }),
                Duration::from_secs(10),
                true,
            );
            let error = agent.unwrap().get().get(&url).call().unwrap_err();
            assert_eq!(is_certificate_refusal(&error), expected, "{error}");
        }
    }
}
