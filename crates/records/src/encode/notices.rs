//! Writes the records that are no row changes. Transforms and converters apply to them too.

use std::cell::OnceCell;
use std::sync::Arc;

use rowcast_casting::RowImage;

use super::program::Inputs;
use super::scribe::{Draft, Outcome, Scribe};
use super::stamp::Facts;
use super::{Desk, Notice, Order};
use crate::schema::node::Message;
use crate::schema::{Chooser, notices};
use crate::{Format, KeyHint, NoticeKind, SinkError};

pub struct Notices {
    scribe: Scribe,
    /// Those that are turned on.
    kinds: Vec<(NoticeKind, Message, OnceCell<Outcome>)>,
}

impl Draft for Message {
    fn message(&self) -> Message {
        self.clone()
    }
}

impl Notices {
    /// Fails if a transform cannot take one of them. It asks nothing of any server.
    pub fn new(format: &Arc<Format>) -> Result<Self, SinkError> {
        let chooser = Chooser::new(None, KeyHint::default(), format.modes.is_debezium, true);
        let scribe = Scribe { format: format.clone(), chooser, primary: Vec::new() };
        let mut kinds = Vec::new();
        for (kind, topic) in &format.notices {
            if let Some(message) = notices::message(*kind, topic, format) {
                drop(scribe.transform(&message, &[])?);
                kinds.push((*kind, message, OnceCell::new()));
            }
        }
        Ok(Self { scribe, kinds })
    }

    /// Does nothing unless that kind is turned on.
    pub fn write(
        &self,
        kind: NoticeKind,
        desk: &mut Desk<'_>,
        notice: &Notice,
    ) -> Result<(), SinkError> {
        let Some((_, message, kept)) = self.kinds.iter().find(|(known, ..)| *known == kind) else {
            return Ok(());
        };
        let order = Order { total: notice.items.iter().map(|item| item.count).sum(), table: 0 };
        let facts = Facts { order, notice: Some(notice), ..Facts::new(desk.stamp) };
        let inputs = Inputs::<RowImage<'_>>::new([None; 2], facts);
        self.scribe.write((kept, message), &inputs, desk.stage, desk.outlets)
    }
}
