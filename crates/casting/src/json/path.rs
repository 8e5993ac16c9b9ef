//! The paths in a partial update. They have no wildcard or range, but keep a client's `last`.

use super::limits::MAX_DEPTH;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Member(Vec<u8>),
    Index(usize),
    /// `[last-n]`.
    FromEnd(usize),
}

pub(super) fn parse(path: &[u8]) -> Option<Vec<Step>> {
    let mut rest = str::from_utf8(path).ok()?.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let step;
        (step, rest) = match rest.strip_prefix('.') {
            Some(member) if member.starts_with('"') => {
                let mut strings = serde_json::Deserializer::from_str(member).into_iter::<String>();
                let name = strings.next()?.ok()?;
                (Step::Member(name.into()), member.get(strings.byte_offset()..)?)
            }
            Some(member) => {
                let (name, rest) = member.split_at(member.find(['.', '[']).unwrap_or(member.len()));
                (Step::Member(name.into()), rest)
            }
            None => {
                let (index, rest) = rest.strip_prefix('[')?.split_once(']')?;
                let step = match index.strip_prefix("last") {
                    Some("") => Step::FromEnd(0),
                    Some(back) => Step::FromEnd(back.strip_prefix('-')?.parse().ok()?),
                    None => Step::Index(index.parse().ok()?),
                };
                (step, rest)
            }
        };
        steps.push(step);
    }
    rest.is_empty().then_some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_and_indexes_are_read_and_wildcards_refused() {
        let member = |name: &str| Step::Member(name.into());
        assert_eq!(
            parse(r#"$.é."a.\"b"[3][last][last-2]."""#.as_bytes()),
            Some(vec![
                member("é"),
                member("a.\"b"),
                Step::Index(3),
                Step::FromEnd(0),
                Step::FromEnd(2),
                member("")
            ])
        );
        for refused in ["", "a", "$[*]", "$[1 to 2]", "$[1", "$.\"open"] {
            assert_eq!(parse(refused.as_bytes()), None, "{refused}");
        }
    }
}
