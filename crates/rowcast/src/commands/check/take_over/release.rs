//! Reads from Debezium's records which of its releases has written them.

use rowcast_engine::failure::Failure;
use rowcast_records::format::Release;
use rowcast_records::framing::Framing;
use rowcast_records::schema::MetadataKind;
use rowcast_settings::Config;

use crate::connections::{Kafka, connect_mysql};
use crate::tables::TableList;

/// How many topics with records are looked at.
const MAX_TOPICS: usize = 20;
const CONTEXT_HEADER: &str = "__debezium.context.";

/// What the records tell of the release. A release that is named outranks any guess. Of two, the later
/// counts, since a topic's last record can be older than an upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    /// Whether a record names the release. Otherwise only its headers tell of a range of releases.
    pub is_named: bool,
    pub release: Release,
}

/// `None` if Debezium has published nothing that tells.
pub fn read(config: &Config) -> Result<Option<Evidence>, Failure> {
    let (rules, kafka) = (&config.engine.rules, Kafka::connect(config)?);
    let (format, captured) =
        (&rules.format, TableList::read(rules, &mut connect_mysql(config)?)?.captured);
    let of_tables = captured.iter().filter_map(|name| format.route(name).topic().map(String::from));
    let of_schemas =
        format.metadata_topics.iter().filter(|(kind, _)| *kind == MetadataKind::SchemaChange);
    let (mut best, mut topics_with_records) = (None, 0);
    for topic in of_schemas.map(|(_, topic)| topic.clone()).chain(of_tables) {
        let ends = kafka.last_records(&topic, 1)?;
        let Some(value) = &ends.value else { continue };
        let headers =
            Vec::from_iter(ends.partitions.iter().flatten().flat_map(|it| it.header_names.clone()));
        // A file that turns the headers off leaves nothing to learn from their absence.
        let has_ids = matches!(ends.framings, [_, Some(Framing::Headers(_))]);
        let by_headers =
            (!format.context_headers.is_empty()).then(|| by_headers(&headers, has_ids));
        best = best.max(named_in(value).or(by_headers));
        topics_with_records += 1;
        if topics_with_records == MAX_TOPICS {
            break;
        }
    }
    Ok(best)
}

/// A source block starts with the release and the connector's kind, in JSON and in Avro alike. It follows
/// the rows, whose text could look the same.
fn named_in(value: &[u8]) -> Option<Evidence> {
    let text = String::from_utf8_lossy(value);
    let followers = ["\",\"connector\":\"m", ",connector=m", "\nmysql", "\u{e}mariadb"];
    let (before, _) =
        text.split_at_checked(followers.iter().filter_map(|it| text.rfind(it)).max()?)?;
    let version =
        before.rsplit(|it: char| !it.is_ascii_alphanumeric() && !".-".contains(it)).next()?;
    // In Avro, the byte before a vendor's long version is its length, which can look like a digit.
    let has_length =
        version.bytes().next().is_some_and(|it| usize::from(it) == (version.len() - 1) * 2);
    let version = version.get(usize::from(has_length)..)?;
    let [major, minor, _, _] = Vec::from_iter(version.split('.'))[..] else { return None };
    Some(Evidence { release: Release(major.parse().ok()?, minor.parse().ok()?), is_named: true })
}

fn by_headers(names: &[String], has_schema_ids: bool) -> Evidence {
    let has = |end| names.iter().any(|it| it.starts_with(CONTEXT_HEADER) && it.ends_with(end));
    let release = match (has(""), has("runId")) {
        (false, _) => Release(3, 1),
        (true, false) => Release(3, 2),
        // From 3.6 on, Apicurio's converter writes no headers unless it is told to.
        (true, true) if has_schema_ids => Release(3, 4),
        (true, true) => Release(3, 6),
    };
    Evidence { release, is_named: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_source_block_names_the_release() {
        for (value, expected) in [
            (
                &br#"{"source":{"version":"2.7.1.Final","connector":"mysql"}}"#[..],
                Some(Release(2, 7)),
            ),
            (b"\0\0\0\0\x01\x16" as &[u8], None),
            (b"\xff\x163.10.0.CR1\x0emariadb", Some(Release(3, 10))),
            (b"\x161.0.0.Final\nmysql\x161.9.7.Final\nmysql", Some(Release(1, 9))),
            (b"Struct{version=3.2.0.Final,connector=mysql}", Some(Release(3, 2))),
            (b"\x302.7.3.Final-redhat-00001\nmysql", Some(Release(2, 7))),
            (br#"{"artifact":"2.7.1.Final"}"#, None),
            (br#"{"source":{"version":"0.1.0","connector":"mysql"}}"#, None),
        ] {
            assert_eq!(named_in(value).map(|it| it.release), expected, "{}", value.escape_ascii());
        }
    }
}
