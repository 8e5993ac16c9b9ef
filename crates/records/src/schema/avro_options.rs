//! Gives a template what only Avro has: the names and attributes that the converter's options ask
//! for, and the columns' defaults.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::format::AvroOptions;
use crate::names::{legal, scrubbed};
use crate::template::avro::{base, with_only};
use crate::template::node::{Node, Shape, Struct};

impl Node {
    /// Gives the node the names and the attributes that the converter's options ask for.
    pub fn apply_avro_options(&mut self, options: &AvroOptions) {
        self.apply_options(options, &mut 0);
        self.separate_spatial_types(&mut Vec::new());
    }

    /// A topic's name or an outbox's route can put any text into a namespace. The name in Connect, by
    /// which its readers know the struct, stays as it is.
    pub fn make_names_legal(&mut self) {
        self.rename_records(&legal);
    }

    /// Avro has one definition for each full name, and two Points can differ in their parameters. So a
    /// Point or a Geometry that differs from the first has its field's name in its namespace.
    fn separate_spatial_types(&mut self, firsts: &mut Vec<Arc<Json>>) {
        for (name, field) in self.as_struct_mut().into_iter().flat_map(|it| &mut it.fields) {
            field.separate_spatial_types(firsts);
            let Shape::Leaf(avro, _) = &mut field.shape else { continue };
            match firsts.iter().find(|first| first.get("name") == avro.get("name")) {
                _ if base(avro) != "record" => {}
                None => firsts.push(avro.clone()),
                Some(first) if first == avro => {}
                Some(_) => {
                    if let Some(Json::String(namespace)) = Arc::make_mut(avro).get_mut("namespace")
                    {
                        *namespace = format!("{namespace}.{name}");
                    }
                }
            }
        }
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
