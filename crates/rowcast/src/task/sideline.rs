//! A connection for the loop's rare questions, made when the first is asked.

use rowcast_source::{Endpoint, Mysql, SourceError};

pub struct Sideline<'a> {
    endpoint: &'a Endpoint,
    mysql: Option<Mysql>,
}

impl<'a> Sideline<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Self {
        Self { endpoint, mysql: None }
    }

    /// A kept connection may have been closed meanwhile, so `question` may be asked twice.
    pub fn ask<T>(
        &mut self,
        question: impl Fn(&mut Mysql) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        match self.mysql.as_mut().map(&question) {
            None | Some(Err(SourceError::Unavailable(_))) => {
                question(self.mysql.insert(Mysql::connect(self.endpoint)?))
            }
            Some(answer) => answer,
        }
    }
}
