//! Chooses a table's definition, from the stored one, the statements ahead and the catalogue.

use rowcast_casting::{Lineage, TableDefinition};

use rowcast_decoder::Flavor;

use super::store::Known;
use super::unsupported::Unsupported;
use crate::mysql::Listed;

/// Why a table's rows cannot be described. Each text follows "because".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    #[error("the table has been dropped since, and no earlier definition of it is known")]
    Dropped,
    #[error("the account cannot read the table's definition")]
    Unreadable,
    #[error(
        "DDL has changed the table since, and the definition from before that DDL is not known"
    )]
    Altered,
    #[error(
        "the table's definition has changed by DDL that is not in the binlog, or that is not understood"
    )]
    Unlogged,
    #[error(
        "a label holds `?` or another character that the catalogue prints for several codes, and no row of the table has that label now"
    )]
    Label,
    #[error("the binlog ahead holds too much DDL to follow")]
    TooMuchDdl,
    /// Its rows are of no interest.
    #[error("it is a sequence")]
    Sequence,
    #[error("the server does not log such a table in a way that can be read")]
    Unsupported(Unsupported),
}

/// `listed` is what the catalogue has at the end of the `lineage`, and `fits` says whether a
/// definition can describe the table map.
pub(super) fn choose(
    known: Option<Known<'_>>,
    lineage: &Lineage<'_>,
    listed: &Listed,
    flavor: Flavor,
    fits: impl Fn(&TableDefinition) -> bool,
) -> Result<TableDefinition, Unknown> {
    let known = known.filter(|it| fits(it.definition));
    let confirmed = known.filter(|it| !it.is_derived).map(|it| it.definition.clone());
    let present = match (&lineage.name, listed) {
        // Nothing is left to compare with, so it must do that every statement was understood.
        (None, _) => {
            let is_understood = |it: &Known<'_>| lineage.forward(it.definition).is_some();
            let derived = known.filter(is_understood).map(|it| it.definition.clone());
            return confirmed.or(derived).ok_or(Unknown::Dropped);
        }
        (_, Listed::Absent) => return confirmed.ok_or(Unknown::Unlogged),
        (_, Listed::Unreadable) => return confirmed.ok_or(Unknown::Unreadable),
        (_, Listed::Table(present)) => present,
    };
    let undone = lineage.backward(present).filter(&fits);
    let Some(Known { definition, .. }) = known else { return undone.ok_or(Unknown::Altered) };
    match (lineage.forward(definition), undone) {
        (Some(end), _) if end.agrees_with(present, flavor) => {
            // The catalogue knows more of the indexes, and DDL may have proved more of the labels.
            let is_unaltered = lineage.is_unaltered();
            let mut chosen = if is_unaltered { present.clone() } else { definition.clone() };
            chosen.learn_labels(definition);
            Ok(chosen)
        }
        // Some DDL was not logged, before these rows or after them. It does not matter which.
        (_, Some(undone)) if definition.is_extended_by(&undone, flavor) => Ok(undone),
        // A statement ahead that is not understood may explain any difference.
        (None, _) => confirmed.ok_or(Unknown::Altered),
        // The present definition does not fit these rows, so the DDL came after them.
        (Some(_), None) if lineage.is_unaltered() => confirmed.ok_or(Unknown::Unlogged),
        (Some(_), _) => Err(Unknown::Unlogged),
    }
}

#[cfg(test)]
mod tests {
    use rowcast_casting::sql::Mode;
    use rowcast_casting::{Statement, TableName};

    use super::*;

    const AB: &str = "a INT, b INT";
    const BA: &str = "b INT, a INT";
    const ABC: &str = "a INT, b INT, c INT";
    const SWAP: &str = "ALTER TABLE t MODIFY b INT FIRST";
    const ODD: &str = "ALTER TABLE t DROP SYSTEM VERSIONING";

    fn table(columns: &str) -> TableDefinition {
        format!("CREATE TABLE t ({columns}) CHARSET latin1").parse().unwrap()
    }

    /// The rows have two columns. A stored definition that starts with `~` is derived.
    #[test]
    fn a_definition_is_used_only_if_nothing_speaks_against_it() {
        use Unknown::*;
        let (short, long) = ("a INT, b ENUM('x')", "a INT, b ENUM('x','y')");
        for (stored, ahead, present, expected) in [
            (AB, SWAP, BA, Ok(AB)),
            (&format!("~{AB}"), SWAP, BA, Ok(AB)),
            (&format!("~{AB}"), "DROP TABLE t", "", Ok(AB)),
            (&format!("~{AB}"), "RENAME TABLE t TO u", AB, Ok(AB)),
            ("", "", BA, Ok(BA)),
            ("", "ALTER TABLE t ADD c INT", ABC, Ok(AB)),
            ("", SWAP, BA, Err(Altered)),
            ("", "DROP TABLE t", "", Err(Dropped)),
            (AB, ODD, BA, Ok(AB)),
            (&format!("~{AB}"), ODD, BA, Err(Altered)),
            (AB, "", BA, Err(Unlogged)),
            (AB, SWAP, AB, Err(Unlogged)),
            (AB, "", ABC, Ok(AB)),
            (ABC, "", AB, Ok(AB)),
            (short, "", long, Ok(long)),
            (long, "", short, Err(Unlogged)),
            (&format!("~{AB}"), "", "", Err(Unlogged)),
        ] {
            let definition = (!stored.is_empty()).then(|| table(stored.trim_start_matches('~')));
            let known = definition
                .as_ref()
                .map(|definition| Known { definition, is_derived: stored.starts_with('~') });
            let changes = Statement::parse(ahead, "d", Mode::default(), false).changes;
            let mut lineage = Lineage::new(TableName::new("d", "t"));
            changes.iter().for_each(|change| assert!(lineage.follow(change)));
            let listed =
                if present.is_empty() { Listed::Absent } else { Listed::Table(table(present)) };
            let chosen = choose(known, &lineage, &listed, Flavor::Mysql, |it| *it != table(ABC));
            assert_eq!(chosen, expected.map(table), "{stored} | {ahead} | {present}");
        }
    }
}
