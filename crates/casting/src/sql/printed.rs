//! Reads facts from the SQL that a server prints, for a server whose catalogue does not list them.

use super::Mode;
use super::lexer::{Cursor, Token, tokens};

/// A foreign key's name, and the words of its actions, such as `CASCADE`.
#[derive(Debug, PartialEq)]
pub struct ForeignKeyRules {
    pub name: String,
    pub on_delete: &'static str,
    pub on_update: &'static str,
}

/// The foreign keys in the answer to `SHOW CREATE TABLE`. An action that changes no row is empty.
pub fn foreign_key_rules(statement: &str) -> Vec<ForeignKeyRules> {
    let all = Vec::from_iter(tokens(statement, Mode::default()));
    let mut sql = Cursor(&all);
    sql.eat("CREATE TABLE");
    sql.table("");
    let rules = |mut element: Cursor<'_>| {
        let name = element.eat("CONSTRAINT").then(|| element.name())??;
        element.eat("FOREIGN KEY").then_some(())?;
        let [on_delete, on_update] = ["ON DELETE", "ON UPDATE"].map(|event| {
            let is_action =
                |action: &&str| element.find(event).is_some_and(|mut it| it.eat(action));
            ["CASCADE", "SET NULL"].into_iter().find(is_action).unwrap_or_default()
        });
        Some(ForeignKeyRules { name, on_delete, on_update })
    };
    sql.group().into_iter().flat_map(Cursor::items).filter_map(rules).collect()
}

/// The text, if the SQL is one string literal and no more.
pub fn unquoted_text(sql: &str) -> Option<String> {
    let mut all = tokens(sql, Mode::default());
    let (Some(Token::Text(text)), None) = (all.next(), all.next()) else { return None };
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_foreign_key_has_its_own_actions() {
        let statement = "CREATE TABLE `c` (`p` int COMMENT 'ON DELETE CASCADE', CONSTRAINT `x` CHECK (`p` > 0), \
            CONSTRAINT `a` FOREIGN KEY (`p`) REFERENCES `t` (`a`) ON UPDATE NO ACTION, \
            CONSTRAINT `f``k` FOREIGN KEY (`p`) REFERENCES `d`.`t` (`a`) ON DELETE CASCADE ON UPDATE SET NULL)";
        let rules = |name: &str, on_delete, on_update| ForeignKeyRules {
            name: name.into(),
            on_delete,
            on_update,
        };
        assert_eq!(
            foreign_key_rules(statement),
            [rules("a", "", ""), rules("f`k", "CASCADE", "SET NULL")]
        );
    }
}
