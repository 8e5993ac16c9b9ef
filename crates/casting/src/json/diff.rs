//! Partial updates (`binlog_row_value_options=PARTIAL_JSON`), applied to the before image as a
//! replica's `apply_json_diffs` applies them. One that does not fit is an error, never skipped.

use rowcast_decoder::Reader;

use super::binary::Node;
use super::limits::{DAMAGED, MAX_DEPTH};
use super::path::{self, Step};
use super::text::{Style, text_limit, write_member_start, write_node};
use crate::Fault;

const MISFIT: Fault = Fault::ImpossibleValue("partial JSON update");
const REPLACE: u8 = 0;
const INSERT: u8 = 1;
const REMOVE: u8 = 2;

/// A document in which only the containers on a changed path have been taken apart.
enum Tree<'a> {
    Stored(Node<'a>),
    Open { is_object: bool, members: Vec<Member<'a>> },
}

/// The key is empty in an array.
type Member<'a> = (Vec<u8>, Tree<'a>);

/// Appends the text of the document `before` with `diffs` applied.
pub(crate) fn write_patched_text(
    before: &[u8],
    diffs: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let limit = out.len() + text_limit(before.len() + diffs.len());
    let mut budget = limit;
    let mut root = Tree::Stored(Node::root(before)?);
    let mut reader = Reader::new(diffs);
    while !reader.is_empty() {
        let operation = reader.u8()?;
        let steps = path::parse(reader.packed_bytes()?).ok_or(MISFIT)?;
        let (last, parents) = steps.split_last().ok_or(MISFIT)?;
        let mut parent = &mut root;
        for step in parents {
            let (members, place) = parent.locate(step, &mut budget)?;
            parent = &mut members.get_mut(place.map_err(|_| MISFIT)?).ok_or(MISFIT)?.1;
        }
        let (members, place) = parent.locate(last, &mut budget)?;
        let mut value = || Ok::<_, Fault>(Tree::Stored(Node::root(reader.packed_bytes()?)?));
        match (operation, last, place) {
            (REPLACE, _, Ok(at)) => members.get_mut(at).ok_or(MISFIT)?.1 = value()?,
            (REMOVE, _, Ok(at)) => drop(members.remove(at)),
            (INSERT, Step::Member(key), Err(at)) => members.insert(at, (key.clone(), value()?)),
            (INSERT, Step::Index(_) | Step::FromEnd(_), Ok(at) | Err(at)) => {
                members.insert(at, (Vec::new(), value()?));
            }
            _ => return Err(MISFIT),
        }
    }
    root.write(0, limit, out)
}

impl<'a> Tree<'a> {
    /// This container's members, and where among them `step` is (`Ok`) or would go (`Err`).
    /// `budget` bounds the bytes taken apart, which offsets that share a value could multiply.
    fn locate(
        &mut self,
        step: &Step,
        budget: &mut usize,
    ) -> Result<(&mut Vec<Member<'a>>, Result<usize, usize>), Fault> {
        if let Self::Stored(Node::Container(container)) = *self {
            let members = (0..container.count).map(|index| {
                let key = if container.is_object { container.key(index)? } else { &[] };
                *budget = budget.checked_sub(key.len() + 8).ok_or(DAMAGED)?;
                Ok((key.to_vec(), Self::Stored(container.value(index)?)))
            });
            let members = members.collect::<Result<_, Fault>>()?;
            *self = Self::Open { is_object: container.is_object, members };
        }
        let Self::Open { is_object, members } = self else { return Err(MISFIT) };
        let count = members.len();
        let place = match (step, *is_object) {
            // The server orders keys by length, then by bytes.
            (Step::Member(key), true) => {
                members.binary_search_by(|(own, _)| (own.len(), own).cmp(&(key.len(), key)))
            }
            (&Step::Index(index), false) => {
                if index < count {
                    Ok(index)
                } else {
                    Err(count)
                }
            }
            (&Step::FromEnd(back), false) => {
                if back < count {
                    Ok(count - 1 - back)
                } else {
                    Err(0)
                }
            }
            _ => return Err(MISFIT),
        };
        Ok((members, place))
    }

    fn write(&self, depth: usize, limit: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        match self {
            Self::Stored(node) => {
                write_node(*node, depth, Style { limit, marks_doubles: true }, out)
            }
            Self::Open { .. } if depth > MAX_DEPTH => Err(DAMAGED),
            Self::Open { is_object, members } => {
                out.push(if *is_object { b'{' } else { b'[' });
                for (index, (key, value)) in members.iter().enumerate() {
                    write_member_start(index, is_object.then_some(key), out);
                    value.write(depth + 1, limit, out)?;
                }
                out.push(if *is_object { b'}' } else { b']' });
                Ok(())
            }
        }
    }
}
