//! Matches all of a list's expressions that need no backtracking in one pass, in bounded memory.

use std::sync::{Mutex, MutexGuard, PoisonError};

use fancy_regex::Expr;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::{Anchored, Input, MatchKind, PatternSet};
use regex_syntax::hir::Hir;

use super::budget::{Budget, automaton_size};
use super::error::PatternError;

/// The least room for the states that matching has visited.
const CACHE_BYTES: usize = 32 << 10;

/// Gathers the expressions of one automaton.
#[derive(Default)]
pub struct AutomatonBuilder {
    expressions: Vec<Hir>,
    indexes: Vec<usize>,
    bytes: usize,
}

/// A lazy DFA for several expressions.
#[derive(Debug)]
pub struct Automaton {
    dfa: DFA,
    cache: Mutex<Cache>,
    /// Where each of its expressions stands in the list.
    indexes: Vec<usize>,
}

impl AutomatonBuilder {
    /// `expr` is the tree of `text`, and must be regular.
    pub fn add(
        &mut self,
        index: usize,
        text: &str,
        expr: &Expr,
        budget: &Budget,
    ) -> Result<(), PatternError> {
        let bytes =
            automaton_size(expr).saturating_add(if self.bytes == 0 { CACHE_BYTES } else { 0 });
        budget.charge(bytes)?;
        self.bytes += bytes;
        let mut whole = String::from("^");
        expr.to_str(&mut whole, 1);
        let parsed = regex_syntax::parse(&(whole + "$")).map_err(|error| {
            // The error's own text would quote the rewritten expression.
            let cause = match error {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            };
            PatternError::invalid(text, cause)
        })?;
        self.expressions.push(parsed);
        self.indexes.push(index);
        Ok(())
    }

    pub fn build(self) -> Result<Option<Automaton>, PatternError> {
        if self.expressions.is_empty() {
            return Ok(None);
        }
        let nfa = thompson::Compiler::new()
            .configure(thompson::Config::new().which_captures(WhichCaptures::None))
            .build_many_from_hir(&self.expressions)
            .map_err(|error| PatternError::Automaton(error.to_string()))?;
        // The cache takes the room that the syntax trees leave. When it is full it starts afresh.
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(CACHE_BYTES.max(self.bytes / 4))
            .skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa);
        let dfa = dfa.map_err(|error| PatternError::Automaton(error.to_string()))?;
        Ok(Some(Automaton { cache: dfa.create_cache().into(), dfa, indexes: self.indexes }))
    }
}

impl Automaton {
    /// `None` if the library gives no answer.
    pub fn matches(&self, name: &str) -> Option<bool> {
        let input = Input::new(name).anchored(Anchored::Yes);
        Some(self.dfa.try_search_fwd(&mut self.cache(), &input).ok()?.is_some())
    }

    /// The indexes of the expressions that match any of `names`.
    pub fn used(&self, names: &[String]) -> Vec<usize> {
        let mut found = PatternSet::new(self.indexes.len());
        for name in names {
            let input = Input::new(name).anchored(Anchored::Yes);
            if self
                .dfa
                .try_which_overlapping_matches(&mut self.cache(), &input, &mut found)
                .is_err()
            {
                return self.indexes.clone();
            }
        }
        found.iter().filter_map(|id| self.indexes.get(id.as_usize()).copied()).collect()
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
