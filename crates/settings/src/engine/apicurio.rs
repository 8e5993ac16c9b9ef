//! Reads the settings of Apicurio's Avro converter.

use rowcast_records::format::{Artifacts, AvroOptions, Release, Subjects};
use rowcast_records::framing::{Framing, IdKind};

use crate::declarations::apicurio::*;
use crate::declarations::connector::DEBEZIUM_VERSION;
use crate::declarations::parts::CONNECT_METADATA;
use crate::values::Values;

/// The first release of Debezium whose images have Apicurio 3's converter.
const FIRST_WITH_APICURIO_3: Release = Release(3, 6);

/// `url` is the registry's, and `release` is `debezium.version` if that is set.
pub fn options(part: &mut Values, url: &str, release: Option<Release>) -> Option<AvroOptions> {
    part.claim(APICURIO_CONVERTER);
    part.claim(&[CONNECT_METADATA]);
    // Only the converter of Apicurio 3 takes this URL, but either takes that of version 2.
    let is_third = match url.trim_end_matches('/').ends_with("/v3") {
        true => Some(true),
        false => release.map(|release| release >= FIRST_WITH_APICURIO_3),
    };
    let given = |setting, is_so| part.has(setting).then_some(is_so);
    let uses_headers = given(USES_HEADERS, part.is_on(USES_HEADERS)).or(is_third.map(|it| !it));
    let is_content = given(ID_KIND, part.is(ID_KIND, "contentId")).or(is_third);
    let is_short = (part.is_on(AS_CONFLUENT).then_some(true))
        .or(given(ID_HANDLER, part.class(ID_HANDLER).contains("4Byte")))
        .or(is_third);
    let ids = is_content.map(|it| if it { IdKind::Content } else { IdKind::Global });
    let framing = match (uses_headers, is_short) {
        (Some(true), _) => ids.map(Framing::Headers),
        (Some(false), Some(true)) => Some(Framing::FourBytes),
        (Some(false), Some(false)) => Some(Framing::EightBytes),
        _ => None,
    };
    let Some((framing, ids)) = framing.zip(ids) else {
        part.problems.push(format!(
            "where the records name their schema depends on the converter's release: Apicurio 2 writes a global id \
             into a header, and Apicurio 3 a content id before the value. Fix: set {} to the release that ran this \
             file, which `rowcast check --take-over` finds, or set {} and {}",
            DEBEZIUM_VERSION.name,
            part.key(USES_HEADERS),
            part.key(ID_KIND)
        ));
        return None;
    };
    Some(AvroOptions {
        subjects: part.choice(
            ARTIFACT_NAMES,
            [Subjects::Topic, Subjects::Record, Subjects::TopicAndRecord],
        )?,
        artifacts: Some(Artifacts { group: part.given(ARTIFACT_GROUP).map(String::from), ids }),
        framing,
        registers: part.is_on(REGISTERS),
        uses_latest: part.is_on(FINDS_LATEST),
        normalizes: false,
        has_metadata: part.is_on(CONNECT_METADATA),
        scrubs_names: false,
    })
}
