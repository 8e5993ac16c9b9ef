//! The index must find a text under every spelling that the server takes as equal to it.

use rowcast_settings::Config;
use rowcast_source::Mysql;
use rowcast_tests::sql::literal;

use crate::scenario::Scenario;

/// Texts that are equal in some collation: by case, accent, expansion, contraction, width or padding.
const TEXTS: &str = "|a|A|á|Á|a\u{301}|å|aa|ä|ae|æ|AE|a |a  |a\u{a0}|a\u{3000}|a\t|a\u{1}|a\u{200b}|a\u{ad}| |ａ|\
    ss|ß|SS|s|ſ|i|I|ı|İ|y|ü|ue|u|v|w|ch|Ch|cH|ll|dž|ǆ|ĳ|ij|ø|ö|o|oe|œ|σ|ς|Σ|е|ё|Е|あ|ア|ｱ|ぁ|が|か|😀|😁|1|１|①|?";

#[test]
fn texts_that_a_collation_takes_as_equal_have_one_key() {
    let mut s = Scenario::new();
    let config = Config::load(&s.connector.file(), None).unwrap();
    let mut mysql = Mysql::connect(&config.mysql).unwrap();
    let texts = Vec::from_iter(TEXTS.split('|').map(String::from));
    let rows = texts.iter().enumerate().map(|(n, text)| format!("({n}, {})", literal(text)));
    s.sql(&format!(
        "CREATE TABLE texts (n INT PRIMARY KEY, t VARCHAR(9) CHARSET utf8mb4); INSERT INTO texts VALUES {}",
        Vec::from_iter(rows).join(", ")
    ));
    let collations = s.session.rows(&format!(
        "SELECT {0}, character_set_name FROM information_schema.collation_character_set_applicability
         WHERE {0} NOT LIKE '%bin%'",
        s.version().collation_name()
    ));
    let (mut pairs, mut misses) = (0, Vec::new());
    for row in &collations {
        let (collation, charset) = (&row[0], &row[1]);
        let keys = mysql.collation_keys(collation, &texts).unwrap();
        let [a, b] =
            ["a", "b"].map(|it| format!("CONVERT({it}.t USING {charset}) COLLATE {collation}"));
        for pair in s.session.rows(&format!(
            "SELECT a.n, b.n FROM texts a, texts b WHERE a.n < b.n AND ({a} = {b}) + 0"
        )) {
            let [a, b] = [0, 1].map(|side| pair[side].parse::<usize>().unwrap());
            pairs += 1;
            misses.extend((keys[a] != keys[b]).then(|| (collation, &texts[a], &texts[b])));
        }
    }
    assert!(collations.len() > 150 && pairs > 10_000, "{pairs} pairs");
    assert!(misses.is_empty(), "{misses:?}");
}
