//! SQL expressions for boundary and random values.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rowcast_tests::sql::literal;

use super::types::{SHAPES, Type};

pub fn value(of: &Type, rng: &mut StdRng) -> String {
    match of {
        Type::Integer { bits, unsigned: true } => between(rng, 0, (1 << bits) - 1).to_string(),
        Type::Integer { bits, .. } => {
            between(rng, -(1 << (bits - 1)), (1 << (bits - 1)) - 1).to_string()
        }
        Type::Decimal { precision, scale, unsigned } => decimal(rng, *precision, *scale, *unsigned),
        Type::Float { unsigned } => format!("{:e}", signed(float(rng).into(), *unsigned)),
        Type::Double { unsigned } => format!("{:e}", signed(double(rng), *unsigned)),
        Type::Bit(bits) => format!("b'{:b}'", between(rng, 0, (1 << bits) - 1)),
        Type::Year if rng.random_bool(0.1) => "0".into(),
        Type::Year => between(rng, 1901, 2155).to_string(),
        Type::Date => format!("'{}'", date(rng)),
        Type::Time(digits) => format!("'{}'", time(rng, *digits)),
        Type::DateTime(digits) => format!("'{} {}'", date(rng), clock(rng, 23, *digits)),
        Type::Timestamp(digits) => format!(
            "FROM_UNIXTIME({}.{}0)",
            between(rng, 1, i32::MAX.into()),
            digit_run(rng, *digits)
        ),
        Type::Text { length, charset, .. } => {
            format!("CONVERT({} USING {charset})", text(rng, *length))
        }
        Type::Binary { length, .. } => bytes(rng, *length),
        Type::Labels { name: "ENUM", count, .. } => between(rng, 0, *count as i128).to_string(),
        Type::Labels { count, .. } => between(rng, 0, (1 << count) - 1).to_string(),
        Type::Json => format!("JSON_EXTRACT(JSON_ARRAY({}), '$[0]')", json(rng, 3)),
        Type::JsonText => format!("JSON_ARRAY({}, {:e})", text(rng, 130), double(rng)),
        Type::Spatial(shape) => spatial(rng, shape),
        Type::Address(name) => address(rng, name),
        // Only a value that is long and repeats itself is stored compressed.
        Type::Compressed(plain) if rng.random() => {
            format!("REPEAT(LEFT({}, 3), 40)", value(plain, rng))
        }
        Type::Compressed(plain) => value(plain, rng),
        Type::Vector { dimensions, is_full } => {
            let most = *dimensions as i128;
            let count = between(rng, if *is_full { most } else { 1 }, most);
            // MariaDB refuses a vector whose length overflows.
            let limit = if *is_full { 1e18 } else { f32::MAX };
            let floats = (0..count).flat_map(|_| float(rng).clamp(-limit, limit).to_le_bytes());
            format!("x'{}'", hex::encode(floats.collect::<Vec<_>>()))
        }
    }
}

/// Favours the ends of the range, and the neighbours of powers of two.
fn between(rng: &mut StdRng, low: i128, high: i128) -> i128 {
    match rng.random_range(0..10) {
        0 => low,
        1 => high,
        2 | 3 => {
            let power = 1 << rng.random_range(0..=(high - low).max(1).ilog2());
            (power * [-1, 1, 1].choose(rng).unwrap() + rng.random_range(-1..=1)).clamp(low, high)
        }
        _ => rng.random_range(low..=high),
    }
}

fn digit_run(rng: &mut StdRng, length: usize) -> String {
    let alphabet =
        ["0", "9", "0000000001", "0123456789", "0123456789"].choose(rng).unwrap().as_bytes();
    (0..length).map(|_| char::from(*alphabet.choose(rng).unwrap())).collect()
}

fn decimal(rng: &mut StdRng, precision: usize, scale: usize, unsigned: bool) -> String {
    let sign = if !unsigned && rng.random() { "-" } else { "" };
    let whole = between(rng, 0, (precision - scale) as i128) as usize;
    format!("{sign}0{}.{}", digit_run(rng, whole), digit_run(rng, scale))
}

fn signed(number: f64, unsigned: bool) -> f64 {
    if unsigned { number.abs() } else { number }
}

fn float(rng: &mut StdRng) -> f32 {
    let edge = *[0.0, -0.0, f32::MAX, f32::MIN, f32::MIN_POSITIVE, 1e-45, 0.1].choose(rng).unwrap();
    Some(f32::from_bits(rng.random()))
        .filter(|any| any.is_finite() && rng.random_bool(0.8))
        .unwrap_or(edge)
}

pub fn double(rng: &mut StdRng) -> f64 {
    let edge =
        *[0.0, -0.0, f64::MAX, f64::MIN, f64::MIN_POSITIVE, 5e-324, 0.1].choose(rng).unwrap();
    match rng.random_range(0..10) {
        0 => edge,
        1..=4 => format!("{}e{}", between(rng, -(1 << 57), 1 << 57), rng.random_range(-35..10))
            .parse()
            .unwrap(),
        _ => Some(f64::from_bits(rng.random())).filter(|any| any.is_finite()).unwrap_or(edge),
    }
}

fn date(rng: &mut StdRng) -> String {
    const EDGES: &[&str] =
        &["0000-01-01", "1582-10-10", "1969-12-31", "1970-01-01", "2000-02-29", "9999-12-31"];
    if rng.random_bool(0.2) {
        return EDGES.choose(rng).unwrap().to_string();
    }
    let (year, month) = (between(rng, 0, 9999), rng.random_range(1..=12));
    let days = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1];
    format!("{year:04}-{month:02}-{:02}", between(rng, 1, days))
}

fn clock(rng: &mut StdRng, max_hour: i128, digits: usize) -> String {
    let (hour, minute, second) =
        (between(rng, 0, max_hour), between(rng, 0, 59), between(rng, 0, 59));
    format!("{hour:02}:{minute:02}:{second:02}.{:0<1}", digit_run(rng, digits))
}

fn time(rng: &mut StdRng, digits: usize) -> String {
    let sign = if rng.random() { "-" } else { "" };
    match rng.random_range(0..10) {
        0 => format!("{sign}838:59:59"),
        1 => format!("{sign}00:00:00.{:0<1}", digit_run(rng, digits)),
        _ => format!("{sign}{}", clock(rng, 837, digits)),
    }
}

/// Characters from the scripts that MySQL's charsets cover. Those that a column lacks become `?`.
fn text(rng: &mut StdRng, max_length: usize) -> String {
    const SCRIPTS: &[(char, char)] = &[
        (' ', '~'),
        ('\0', ' '),
        ('\u{80}', '\u{17f}'),
        ('Α', 'ѯ'),
        ('\u{531}', '\u{6ff}'),
        ('ก', '๛'),
        ('\u{2010}', '\u{2122}'),
        ('ぁ', 'ヶ'),
        ('一', '龥'),
        ('가', '힣'),
        ('\u{10000}', char::MAX),
    ];
    let scripts = [SCRIPTS[0], *SCRIPTS.choose(rng).unwrap(), *SCRIPTS.choose(rng).unwrap()];
    let scripts = &scripts[..rng.random_range(1..=3)];
    let length = if rng.random_bool(0.7) { max_length.min(12) } else { max_length };
    let characters = (0..between(rng, 0, length as i128)).map(|_| {
        let (first, last) = *scripts.choose(rng).unwrap();
        rng.random_range(first..=last)
    });
    // Escaped, so that a failure's SQL can be pasted.
    literal(&characters.collect::<String>())
        .replace('\0', r"\0")
        .replace('\r', r"\r")
        .replace('\n', r"\n")
}

fn bytes(rng: &mut StdRng, max_length: usize) -> String {
    let length = between(rng, 0, max_length as i128);
    let padding_only = rng.random_bool(0.2);
    let byte =
        |_| if padding_only { *[0, 0, b' ', 0xff].choose(rng).unwrap() } else { rng.random() };
    format!("x'{}'", hex::encode((0..length).map(byte).collect::<Vec<u8>>()))
}

/// Runs of zeros matter: the binlog cuts them from the end, and INET6 prints the longest as `::`.
fn address(rng: &mut StdRng, name: &str) -> String {
    let group = |_| *[0, 0, 0xffff, 1, rng.random::<u16>()].choose(rng).unwrap();
    let mut bytes = Vec::from_iter((0..8).map(group).flat_map(u16::to_be_bytes));
    match name {
        "INET4" => bytes.truncate(4),
        "INET6" if rng.random_bool(0.3) => bytes[..10].fill(0),
        // MariaDB refuses a version of 8 or more in most variants.
        "UUID" => bytes[6] &= 0x7f,
        _ => {}
    }
    format!("x'{}'", hex::encode(bytes))
}

/// An argument for MySQL's JSON functions, nested up to `depth` levels.
pub fn json(rng: &mut StdRng, depth: usize) -> String {
    match rng.random_range(0..if depth == 0 { 11 } else { 17 }) {
        0 => ["NULL", "TRUE", "FALSE"].choose(rng).unwrap().to_string(),
        1 | 2 => between(rng, i64::MIN.into(), u64::MAX.into()).to_string(),
        3 => between(rng, -70_000, 70_000).to_string(),
        4 => format!("{:e}", double(rng)),
        5 | 6 => text(rng, 130),
        7 => {
            let scale = rng.random_range(1..=30);
            decimal(rng, 60, scale, false)
        }
        8 => format!(
            "CAST('{} {}' AS {})",
            date(rng),
            clock(rng, 23, 6),
            ["DATE", "DATETIME(6)"].choose(rng).unwrap()
        ),
        9 => format!("CAST('{}' AS TIME(6))", time(rng, 6)),
        10 => bytes(rng, 120),
        11..=13 => {
            let items: Vec<_> = (0..rng.random_range(0..5)).map(|_| json(rng, depth - 1)).collect();
            format!("JSON_ARRAY({})", items.join(", "))
        }
        _ => {
            let count = rng.random_range(0..5);
            let members: Vec<_> =
                (0..count).map(|_| format!("{}, {}", text(rng, 4), json(rng, depth - 1))).collect();
            format!("JSON_OBJECT({})", members.join(", "))
        }
    }
}

fn spatial(rng: &mut StdRng, shape: &str) -> String {
    let shape = if shape == "GEOMETRY" { SHAPES.choose(rng).unwrap() } else { shape };
    let [a, b, c] = [(); 3]
        .map(|()| format!("{} {}", rng.random_range(-90.0..90.0), rng.random_range(-90.0..90.0)));
    let coordinates = match shape {
        "POINT" => a,
        "LINESTRING" | "MULTIPOINT" => format!("{a}, {b}, {c}"),
        "POLYGON" | "MULTILINESTRING" => format!("({a}, {b}, {c}, {a})"),
        "MULTIPOLYGON" => format!("(({a}, {b}, {c}, {a}))"),
        _ => format!("POINT({a}), LINESTRING({b}, {c})"),
    };
    format!("ST_GeomFromText('{shape}({coordinates})', {})", [0, 3857, 4326].choose(rng).unwrap())
}
