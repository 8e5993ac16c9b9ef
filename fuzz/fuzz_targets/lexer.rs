//! A byte of session settings, then SQL: read as a statement, a column's definition and a filter.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowcast_casting::sql::{Alteration, Definition, Effect, Mode, Statement, stays_in_parentheses};
use rowcast_decoder::Flavor;
use rowcast_fuzz::check_definition;

fuzz_target!(|input: &[u8]| {
    let Some((settings, text)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(text);
    let has = |bit: u8| settings >> bit & 1 == 1;
    let mode = Mode {
        strict: has(0),
        ansi_quotes: has(1),
        no_backslash_escapes: has(2),
        real_as_float: has(3),
        implicit_timestamp_defaults: has(4),
        flavor: if has(6) { Flavor::MariaDb } else { Flavor::Mysql },
        ..Mode::default()
    };
    check_definition(&Definition::parse(&text));

    for effect in Statement::parse(&text, "d", mode, has(5)).effects {
        if let Effect::Altered(
            _,
            Alteration::Add { definition, .. }
            | Alteration::Change { definition: Some(definition), .. },
        ) = effect
        {
            check_definition(&definition);
        }
    }

    if stays_in_parentheses(&text) {
        assert!(stays_in_parentheses(&format!("({text}\n) AND ({text}\n)")));
        assert!(!stays_in_parentheses(&format!("{text}\n) OR (1")));
    }
});
