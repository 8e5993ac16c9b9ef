//! Learns from the catalogue what the binlog does not say: which tables the account can read, what
//! columns they have, and whether a name is a view's.

use std::collections::BTreeSet;

use rowcast_casting::Statement;
use rowcast_casting::sql::Effect;
use rowcast_source::Mysql;

use super::Pipeline;
use crate::failure::Failure;
use crate::servers;

impl Pipeline<'_> {
    /// At a start.
    pub(super) fn read_catalogue(&mut self) -> Result<(), Failure> {
        let mut mysql = Mysql::connect(&self.config.mysql)?;
        if !mysql.reads_everything()? {
            let present = servers::captured_tables(self.config, &mut mysql)?;
            for name in
                present.iter().chain(&servers::denied_tables(self.config, &mut mysql, &present)?)
            {
                self.ledger.expect(name);
            }
            let named = self.config.rules.named_databases();
            let mut visible = BTreeSet::new();
            for database in
                BTreeSet::from_iter(present.iter().map(|it| it.database.as_str()).chain(named))
            {
                visible.extend(mysql.reads_all_of(database)?.then(|| database.to_owned()));
            }
            self.ledger.visible_databases = Some(visible);
        }
        let catalogue = if self.ledger.hides_anything() {
            mysql.columns_by_table()?
        } else {
            Default::default()
        };
        self.ledger.follow_catalogue(&catalogue, self.output.position.file.is_empty());
        self.unmatched = self.config.rules.unmatched_hiding(&catalogue);
        Ok(())
    }

    /// After a grant. Only a new connection has all of the account's new privileges.
    pub(super) fn discover_tables(&mut self) -> Result<(), Failure> {
        for name in servers::captured_tables(self.config, &mut Mysql::connect(&self.config.mysql)?)?
        {
            self.ledger.discover(&name);
        }
        self.settle()
    }

    /// Call it once the ledger has applied the statement.
    pub(super) fn follow_names(&mut self, statement: &Statement) -> Result<(), Failure> {
        for effect in &statement.effects {
            match effect {
                Effect::Granted => self.has_new_grants = self.ledger.visible_databases.is_some(),
                // `RENAME TABLE` also renames views.
                Effect::Renamed { to, .. } => {
                    let name = self.ledger.spelt(to, self.folds_names);
                    if self.ledger.captures(&name)
                        && self.sideline.ask(|mysql| mysql.is_view(&name))? == Some(true)
                    {
                        self.ledger.forget_view(&name);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
