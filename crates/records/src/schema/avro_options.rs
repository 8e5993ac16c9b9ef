//! Gives a template what only Avro has: the names and attributes that the converter's options ask
//! for, and the columns' defaults.

use std::sync::Arc;

use crate::format::AvroOptions;
use crate::names::scrubbed;
use crate::template::avro::with_only;
use crate::template::node::{Node, Shape, Struct};

impl Node {
    /// Gives the node the names and the attributes that the converter's options ask for.
    pub fn apply_avro_options(&mut self, options: &AvroOptions) {
        self.apply_options(options, &mut 0);
    }

    /// `unnamed` counts the structs with no name so far, which Confluent's converter numbers.
    fn apply_options(&mut self, options: &AvroOptions, unnamed: &mut u32) {
        match &mut self.shape {
            Shape::Leaf(avro, _) if !options.has_metadata => {
                *avro = Arc::new(with_only(avro, |name| !name.starts_with("connect.")));
            }
            Shape::Leaf(..) => {}
            Shape::List(item) => item.apply_options(options, unnamed),
            Shape::Struct(Struct { name, version, avro_name, fields }) => {
                *unnamed += u32::from(name.is_none());
                *avro_name = match (&name, *unnamed) {
                    (Some(name), _) if options.scrubs_names => {
                        name.split('.').map(scrubbed).collect::<Vec<_>>().join(".")
                    }
                    (Some(name), _) => name.clone(),
                    (None, 1) => "io.confluent.connect.avro.ConnectDefault".into(),
                    (None, count) => format!("io.confluent.connect.avro.ConnectDefault{count}"),
                };
                if !options.has_metadata {
                    (*name, *version) = (None, None);
                }
                for (name, field) in fields {
                    if options.scrubs_names {
                        *name = scrubbed(name);
                    }
                    let default = field.as_cell().and_then(|cell| cell.field.default.clone());
                    if default.is_some() && field.null_branch.is_none() {
                        field.set_default(default);
                    }
                    field.apply_options(options, unnamed);
                }
            }
        }
    }
}
