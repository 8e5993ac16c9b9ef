//! The address of one of a registry's nodes.

use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use url::Url;

/// A registry's URL has no query and no fragment, so one of these characters can only be part of a
/// password that was not escaped.
const ONLY_IN_PASSWORDS: &AsciiSet = &AsciiSet::EMPTY.add(b'#').add(b'?').add(b'\\');

/// One URL of `schema.registry.url`, with any login taken out of it so that no error can show it.
pub(super) struct Node {
    url: Url,
    /// The `user:password` that the URL had, decoded.
    pub user_info: Option<Vec<u8>>,
}

impl Node {
    /// `None` if the text is not the URL of a host.
    pub fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(&utf8_percent_encode(text, ONLY_IN_PASSWORDS).to_string()).ok()?;
        let mut user_info: Vec<_> = percent_decode_str(url.username()).collect();
        match url.password() {
            Some(password) => {
                user_info.extend([b':'].into_iter().chain(percent_decode_str(password)))
            }
            // An empty password is parsed as none, and Basic authentication still needs the colon.
            None if !user_info.is_empty() && !user_info.contains(&b':') => user_info.push(b':'),
            None => {}
        }
        url.set_password(None).and_then(|()| url.set_username("")).ok()?;
        Some(Self { url, user_info: Some(user_info).filter(|it| !it.is_empty()) })
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// The URL of a route. `path` must already be escaped, and may end with a query.
    pub fn url_of(&self, path: &str) -> String {
        format!("{}/{path}", self.url.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_taken_out_of_the_url() {
        for (text, url, user_info) in [
            ("http://host:8081", "http://host:8081/config", None),
            ("HTTPS://host/apis/ccompat/v7/", "https://host/apis/ccompat/v7/config", None),
            ("http://[::1]:8081/a@b", "http://[::1]:8081/a@b/config", None),
            ("https://cdc:p%2Fw@host", "https://host/config", Some("cdc:p/w")),
            (r"https://cdc:1#a?b\c@d:é@host/r", "https://host/r/config", Some(r"cdc:1#a?b\c@d:é")),
            ("https://cdc%3Apw@host", "https://host/config", Some("cdc:pw")),
            ("https://key:@host", "https://host/config", Some("key:")),
        ] {
            let node = Node::parse(text).unwrap();
            assert_eq!(node.url_of("config"), url);
            assert_eq!(node.user_info.as_deref(), user_info.map(str::as_bytes), "{text}");
        }
    }

    #[test]
    fn a_text_that_names_no_host_is_no_node() {
        for text in ["host:8081", "http://", "http://a b", "http://cdc:p/w@host"] {
            assert!(Node::parse(text).is_none(), "{text}");
        }
    }
}
