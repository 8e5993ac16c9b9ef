//! The database that `init` is given, as a URL.

use percent_encoding::percent_decode_str;
use rowcast_engine::failure::Failure;
use url::Url;

const DEFAULT_PORT: u16 = 3306;

#[derive(Debug, PartialEq)]
pub struct DatabaseUrl {
    pub user: String,
    pub host: String,
    pub port: u16,
    pub database: String,
}

impl DatabaseUrl {
    /// No message quotes the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "mysql" | "mariadb"));
        if url.as_ref().is_some_and(|url| url.password().is_some()) {
            return Err(Failure::refused(
                "the URL has a password, which other users of this machine can see. Fix: take it out, and set \
                 the environment variable MYSQL_PASSWORD",
            ));
        }
        url.as_ref().and_then(Self::of).ok_or_else(|| {
            Failure::refused(
                "the database must be given as mysql://USER@HOST:PORT/DB, with nothing after it",
            )
        })
    }

    fn of(url: &Url) -> Option<Self> {
        let decoded = |text: &str| {
            let text = percent_decode_str(text).decode_utf8().ok()?;
            (!text.is_empty()).then(|| text.into_owned())
        };
        let database = url.path().trim_matches('/');
        let is_bare = url.query().is_none() && url.fragment().is_none() && !database.contains('/');
        Some(Self {
            user: decoded(url.username())?,
            host: url.host_str()?.trim_matches(['[', ']']).into(),
            port: url.port().unwrap_or(DEFAULT_PORT),
            database: decoded(database).filter(|_| is_bare)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_parts_or_is_refused_without_being_quoted() {
        let (user, host, database) = ("c@d".into(), "::1".into(), "my shop".into());
        let parsed = DatabaseUrl::parse(" MYSQL://c%40d@[::1]/my%20shop/").unwrap();
        assert_eq!(parsed, DatabaseUrl { user, host, port: 3306, database });
        for text in [
            "mysql://u:hush@h/d",
            "mysql://u:hush/x@h/d",
            "mysql://u@h/d?password=hush",
            "mysql://h/d",
            "mysql://u@h",
            "postgres://u@h/d",
        ] {
            assert!(!DatabaseUrl::parse(text).unwrap_err().to_string().contains("hush"), "{text}");
        }
    }
}
