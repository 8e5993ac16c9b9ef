//! Limits the memory that a user's regular expressions take.
//!
//! A short expression can compile to megabytes: `\w` is an automaton for all of Unicode's letters,
//! and `{1,64}` makes 64 copies of it. So the size is estimated from the syntax tree, and charged
//! before anything is compiled. The estimates are rounded up from what `regex-automata` takes.

use std::cell::Cell;

use fancy_regex::{Assertion, Expr};

use super::error::PatternError;

const KIB: usize = 1 << 10;
const LIMIT: usize = 64 * KIB * KIB;

/// The memory that one byte of an expression takes in its syntax tree.
const TREE_BYTES: usize = 128;
const LITERAL_BYTES: usize = 256;

/// The memory that the expressions of one connector, or of one signal, have taken so far.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    pub(super) fn charge(&self, bytes: usize) -> Result<(), PatternError> {
        self.check(bytes)?;
        self.0.set(self.0.get() + bytes);
        Ok(())
    }

    fn check(&self, bytes: usize) -> Result<(), PatternError> {
        if bytes <= LIMIT - self.0.get() {
            return Ok(());
        }
        Err(PatternError::OverBudget { limit_mib: LIMIT / KIB / KIB })
    }

    /// The syntax tree of `text`, which is read after `flags`.
    pub(super) fn parse(&self, flags: &str, text: &str) -> Result<Expr, PatternError> {
        self.check(text.len().saturating_mul(TREE_BYTES))?;
        let refused = |error| PatternError::invalid(text, error);
        // The text is parsed without the flags first, so that an error gives a position in the user's text.
        Expr::parse_tree(text).map_err(refused)?;
        Ok(Expr::parse_tree(&format!("{flags}{text}")).map_err(refused)?.expr)
    }

    /// Charges for a transform's expression, which is compiled once to match and once to replace.
    pub fn charge_transform(&self, text: &str) -> Result<(), PatternError> {
        self.charge(backtracking_size(&self.parse("", text)?).saturating_mul(2))
    }
}

fn children(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Concat(children) | Expr::Alt(children) => children.iter().collect(),
        Expr::Group(child)
        | Expr::AtomicGroup(child)
        | Expr::LookAround(child, _)
        | Expr::Repeat { child, .. } => vec![child],
        Expr::Conditional { condition, true_branch, false_branch } => {
            vec![condition, true_branch, false_branch]
        }
        _ => Vec::new(),
    }
}

fn sum<'a>(exprs: impl IntoIterator<Item = &'a Expr>, count: fn(&Expr) -> usize) -> usize {
    exprs.into_iter().map(count).fold(0, usize::saturating_add)
}

/// Whether an automaton can match the expression with no backtracking.
pub(super) fn is_regular(expr: &Expr) -> bool {
    use Assertion::{EndLine, EndText, StartLine, StartText};
    match expr {
        Expr::Empty | Expr::Any { .. } | Expr::Literal { .. } | Expr::Delegate { .. } => true,
        Expr::Assertion(StartText | EndText | StartLine { .. } | EndLine { .. }) => true,
        Expr::Concat(_) | Expr::Alt(_) | Expr::Group(_) | Expr::Repeat { .. } => {
            children(expr).into_iter().all(is_regular)
        }
        _ => false,
    }
}

/// The bytes of an automaton that reads forwards.
pub(super) fn automaton_size(expr: &Expr) -> usize {
    match expr {
        Expr::Any { .. } => KIB,
        Expr::Delegate { inner, .. } => class_size(inner),
        Expr::Repeat { child, lo, hi, .. } => {
            let copies = if *hi == usize::MAX { *lo } else { *hi.max(lo) };
            automaton_size(child).saturating_mul(copies.max(1)).saturating_add(LITERAL_BYTES)
        }
        _ => sum(children(expr), automaton_size).saturating_add(LITERAL_BYTES),
    }
}

/// A class that may span most of Unicode also takes milliseconds to fold, so it is charged more.
fn class_size(class: &str) -> usize {
    const VAST: usize = 128 * KIB;
    let escapes = class.bytes().zip(class.bytes().skip(1)).filter(|(first, _)| *first == b'\\');
    let named = escapes.map(|(_, letter)| match letter {
        b'p' | b'P' => VAST,
        b'W' | b'D' | b'S' if class.starts_with('[') => VAST,
        b'w' | b'W' | b'D' | b'S' => 24 * KIB,
        b'd' | b's' => 4 * KIB,
        _ => 0,
    });
    let ranges = match class.chars().max() {
        Some('\u{800}'..) => VAST,
        Some('\u{80}'..) => 4 * KIB,
        _ => KIB,
    };
    named.sum::<usize>() + ranges + class.len() * 32
}

/// The bytes of what `fancy-regex` compiles. Each regular piece gets automata for both directions.
/// Groups add a table of up to 1 MiB, and two positions for each group in each state.
pub(super) fn backtracking_size(expr: &Expr) -> usize {
    let (automaton, groups) = (automaton_size(expr), groups(expr));
    let pieces = if is_regular(expr) { 1 } else { pieces(expr) };
    let table = automaton.saturating_mul(16).min(pieces.saturating_mul(KIB * KIB));
    let positions = (automaton / 2).saturating_mul(groups);
    let for_groups = if groups == 0 { 0 } else { table.saturating_add(positions) };
    [48 * KIB, pieces.saturating_mul(16 * KIB), automaton.saturating_mul(3), for_groups]
        .into_iter()
        .fold(0, usize::saturating_add)
}

fn groups(expr: &Expr) -> usize {
    usize::from(matches!(expr, Expr::Group(_))) + sum(children(expr), groups)
}

/// How many regular pieces are compiled apart.
fn pieces(expr: &Expr) -> usize {
    let is_character = |it: &&Expr| children(it).is_empty() && is_regular(it);
    match expr {
        Expr::LookAround(child, _) | Expr::AtomicGroup(child) if is_regular(child) => 1,
        // The characters at each end are one piece.
        Expr::Concat(all) => {
            let mut inner: Vec<_> = all.iter().skip_while(is_character).collect();
            while inner.pop_if(|last| is_character(&&**last)).is_some() {}
            1 + usize::from(!inner.is_empty()) + sum(inner, pieces)
        }
        _ => sum(children(expr), pieces).max(1),
    }
}
