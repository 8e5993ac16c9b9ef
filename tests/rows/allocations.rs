//! Counts what is allocated between a binlog's bytes and the records that librdkafka is given.

mod replay;

use replay::{Player, Work};
use rowcast_sink::Converter;
use rowcast_tests::servers::Registry;

#[test]
fn a_row_in_steady_state_allocates_nothing() {
    let (registry, recordings) = (Registry::start().unwrap(), replay::record().unwrap());
    assert_eq!(recordings.len(), 6);
    let json = Converter::Json { has_schemas: true, has_numeric_decimals: false };
    for recording in &recordings {
        for (name, work) in [
            ("decoded", Work::Decode),
            ("cast", Work::Cast),
            ("as Avro", Work::encode(replay::avro(&registry))),
            ("as JSON", Work::encode(json.clone())),
        ] {
            let mut player = Player::warm(recording, work);
            let count = allocation_counter::measure(|| player.play()).count_total;
            assert_eq!(count, 0, "{} changes of `{}`, {name}", recording.changes, recording.name);
        }
    }
}
