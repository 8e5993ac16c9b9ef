//! Writes heartbeats, transaction markers and schema changes. Transforms and converters apply to
//! these records as they do to row changes.

use std::sync::Arc;

use rowcast_casting::RowImage;

use super::context::EncodeContext;
use super::encoder::{LazyEncoding, RecordEncoder, TemplateProvider};
use super::event::{EventData, EventOrder, MetadataEvent};
use super::program::Inputs;
use crate::error::RecordError;
use crate::format::Format;
use crate::schema::choice::SchemaChooser;
use crate::schema::{KeyHint, MetadataKind, metadata};
use crate::template::record::RecordTemplate;

/// Writes the records that are not row changes.
pub struct MetadataEncoder {
    encoder: RecordEncoder,
    /// The kinds that the settings turn on.
    kinds: Vec<(MetadataKind, RecordTemplate, LazyEncoding)>,
}

impl TemplateProvider for RecordTemplate {
    fn template(&self) -> Result<RecordTemplate, RecordError> {
        Ok(self.clone())
    }
}

impl MetadataEncoder {
    /// Fails if a transform cannot take one of the kinds that are turned on. It raises no need.
    pub fn new(format: &Arc<Format>) -> Result<Self, RecordError> {
        let chooser = SchemaChooser::new(None, KeyHint::default(), format.modes.is_debezium, true);
        let encoder = RecordEncoder {
            format: format.clone(),
            chooser,
            primary: Vec::new(),
            topic_version: Default::default(),
        };
        let mut kinds = Vec::new();
        for (kind, topic) in &format.metadata_topics {
            let template =
                metadata::template(*kind, topic, format).ok_or(RecordError::BROKEN_BUILTIN)?;
            encoder.transform(&template, &[])?;
            kinds.push((*kind, template, LazyEncoding::default()));
        }
        Ok(Self { encoder, kinds })
    }

    /// Adds one record to the buffer, if the settings turn its kind on.
    pub fn write(
        &self,
        kind: MetadataKind,
        context: &mut EncodeContext<'_>,
        event: &MetadataEvent,
    ) -> Result<(), RecordError> {
        let Some((_, template, encoding)) = self.kinds.iter().find(|(known, ..)| *known == kind)
        else {
            return Ok(());
        };
        let order = EventOrder { total: event.items.iter().map(|item| item.count).sum(), table: 0 };
        let event = EventData { order, metadata: Some(event), ..EventData::new(context.source) };
        let inputs = Inputs::<RowImage<'_>>::new([None; 2], event);
        context
            .buffer
            .all_or_nothing(|buffer| self.encoder.write(encoding, template, &inputs, buffer))
    }
}
