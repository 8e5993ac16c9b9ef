//! Turns librdkafka's errors into [`SinkError`]s, by their codes.

use std::fmt::{self, Display};

use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::error::{AclResource, SinkError};

/// An error of librdkafka. Decisions use the code, and the text is only shown.
#[derive(Clone, Debug)]
pub(super) struct ClientError {
    pub code: Code,
    pub text: String,
}

impl From<Code> for ClientError {
    fn from(code: Code) -> Self {
        Self { code, text: code.to_string() }
    }
}

impl From<KafkaError> for ClientError {
    fn from(error: KafkaError) -> Self {
        Self { code: code_of(&error), text: error.to_string() }
    }
}

impl Display for ClientError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// The errors that the rdkafka crate raises itself have no code, and get librdkafka's general one.
pub(super) fn code_of(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Fail)
}

/// Whether the code says that no ACL allows a request.
pub(super) fn is_denial(code: Code) -> bool {
    matches!(
        code,
        Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::DelegationTokenAuthorizationFailed
    )
}

/// A failure that may pass. `doing` completes "while ...", as in "listing topics".
pub(super) fn unavailable(doing: &str, cause: impl Display) -> SinkError {
    SinkError::Unavailable(format!("Kafka: {doing}: {cause}"))
}

/// The failure of a request. Where the ACL that the request needs is known, use [`Acl::failed`].
pub(super) fn failed(doing: &str, error: impl Into<ClientError>) -> SinkError {
    let error = error.into();
    match is_denial(error.code) {
        true => SinkError::Refused(format!("Kafka: {doing}: {error}")),
        false => unavailable(doing, error),
    }
}

/// The ACL that a request needs: an operation, and the name of the resource.
#[derive(Clone, Copy)]
pub(super) enum Acl<'a> {
    Topic(&'static str, &'a str),
    Group(&'static str, &'a str),
    TransactionalId(&'static str, &'a str),
}

impl Acl<'_> {
    pub fn missing(self) -> SinkError {
        let (resource, operation, name) = match self {
            Self::Topic(operation, name) => (AclResource::Topic, operation, name),
            Self::Group(operation, name) => (AclResource::Group, operation, name),
            Self::TransactionalId(operation, name) => {
                (AclResource::TransactionalId, operation, name)
            }
        };
        SinkError::MissingAcl { operation, resource, name: name.into() }
    }

    /// The failure of a request that needs this ACL.
    pub fn failed(self, doing: &str, error: impl Into<ClientError>) -> SinkError {
        let error = error.into();
        if is_denial(error.code) { self.missing() } else { unavailable(doing, error) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_alone_says_that_an_acl_is_missing() {
        let error = |code, text: &str| ClientError { code, text: text.into() };
        let acl = Acl::TransactionalId("Write", "shop");
        assert_eq!(
            acl.failed("starting", error(Code::TransactionalIdAuthorizationFailed, "")).to_string(),
            "Kafka: no ACL allows Write on TransactionalId shop. Fix: kafka-acls.sh --add \
             --allow-principal User:NAME --operation Write --transactional-id shop"
        );
        let timed_out = error(Code::OperationTimedOut, "authorization failed");
        assert!(matches!(acl.failed("starting", timed_out), SinkError::Unavailable(_)));
        let denied = KafkaError::MetadataFetch(Code::ClusterAuthorizationFailed);
        assert!(matches!(failed("listing", denied), SinkError::Refused(_)));
    }
}
