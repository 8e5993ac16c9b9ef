//! The form of a table of settings and their effects.

use std::time::Duration;

/// Settings, and what each does to a `T`.
pub struct Table<T: 'static> {
    /// The settings that every row is added to. A row's own setting overrides them.
    pub context: &'static [&'static str],
    pub rows: &'static [Row<T>],
}

/// A `key=value`, and a check that holds with that setting and not without it.
pub type Row<T> = (&'static str, fn(&T) -> bool);

impl<T> Table<T> {
    /// `load` makes a `T` from settings. A file that is refused does not have the effect.
    pub fn check(&self, load: impl Fn(&str) -> Result<T, String>) {
        let context = self.context.join(" ");
        let without = load(&context);
        for (setting, has_effect) in self.rows {
            let with = load(&format!("{context} {setting}"));
            let with = with.unwrap_or_else(|refusal| panic!("{setting}: {refusal}"));
            assert!(has_effect(&with), "{setting} lacks its effect");
            assert!(
                !without.as_ref().is_ok_and(has_effect),
                "{setting} is not needed for its effect"
            );
        }
    }

    /// Each row's setting, with its context.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.rows.iter().map(|(setting, _)| (*setting, self.context.join(" ")))
    }
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
