//! The settings of Apicurio's Avro converter. Each name here follows `key.converter.` or
//! `value.converter.`. Its URL, logins and stores are other spellings of the registry's own settings.

use super::setting::*;

pub const CLASS: &str = "io.apicurio.registry.utils.converter.AvroConverter";

settings! {
    APICURIO_CONVERTER:
    /// Whether rowcast registers new schemas. If `false`, the connector halts on a table that no registered
    /// version fits.
    REGISTERS = "apicurio.registry.auto-register", BOOLEAN, Some("false");
    /// Whether only an artifact's latest version may be used. It applies only if no schemas are registered.
    FINDS_LATEST = "apicurio.registry.find-latest", BOOLEAN, Some("false");
    /// Whether the schema's id goes into the record's headers, and not before the key or value. If unset, it does
    /// under [Apicurio 2 and not under 3](transforms.md#apicurios-converter).
    USES_HEADERS = "apicurio.registry.headers.enabled", BOOLEAN, Some("");
    /// Which of a schema's ids the records carry. If unset, it is `globalId` under Apicurio 2, and `contentId`
    /// under 3.
    ID_KIND = "apicurio.registry.use-id", Kind::Choice(&["globalId", "contentId"]), Some("");
    /// Whether an id before the key or value has eight bytes (the first two classes) or four. If unset, it has
    /// eight under Apicurio 2, and four under 3.
    ID_HANDLER = "apicurio.registry.id-handler", Kind::Class(&[
        "io.apicurio.registry.serde.DefaultIdHandler",
        "io.apicurio.registry.serde.Legacy8ByteIdHandler",
        "io.apicurio.registry.serde.Legacy4ByteIdHandler",
        "io.apicurio.registry.serde.Default4ByteIdHandler",
    ]), Some("");
    /// Whether such an id has four bytes, as Confluent's has, whatever the handler is.
    AS_CONFLUENT = "apicurio.registry.as-confluent", BOOLEAN, Some("false");
    /// Whether a schema's artifact is named after the topic, the record's name, or both. With a record's name,
    /// the artifact's group is the record's namespace.
    ARTIFACT_NAMES = "apicurio.registry.artifact-resolver-strategy", Kind::Class(&[
        "io.apicurio.registry.serde.strategy.TopicIdStrategy",
        "io.apicurio.registry.serde.avro.strategy.RecordIdStrategy",
        "io.apicurio.registry.serde.avro.strategy.TopicRecordIdStrategy",
    ]), Some("io.apicurio.registry.serde.strategy.TopicIdStrategy");
    /// The group of every artifact. If unset, the strategy chooses it.
    ARTIFACT_GROUP = "apicurio.registry.artifact.group-id", Kind::Text, Some("");
}
