//! Reads a query string, and names the parameter that is wrong.

use std::cell::RefCell;

use actix_web::HttpRequest;
use actix_web::web::Query;
use proofyard_workload::miner_number;

use crate::problem::{Answer, Problem};
use crate::service::shortened;

const MAX_WARNINGS: usize = 16;

/// A query string's names and values, and the names that have been asked for.
pub struct Parameters {
    pairs: Vec<(String, String)>,
    known: RefCell<Vec<String>>,
}

impl Parameters {
    pub fn of(request: &HttpRequest) -> Answer<Self> {
        let pairs =
            Query::<Vec<_>>::from_query(request.query_string()).map_err(Problem::invalid_field)?;
        Ok(Self {
            pairs: pairs.into_inner(),
            known: RefCell::default(),
        })
    }

    /// One for each parameter that nothing has asked for.
    pub fn warnings(&self) -> Vec<String> {
        let known = self.known.borrow();
        let unknown = self.pairs.iter().filter(|(name, _)| !known.contains(name));
        let warn = |(name, _): &(String, String)| {
            let (name, known) = (shortened(name), known.join(", "));
            format!("the parameter {name:?} is not understood, and is ignored; there are {known}")
        };
        unknown.take(MAX_WARNINGS).map(warn).collect()
    }

    /// A blank one counts as absent, since a form sends those too.
    pub fn text(&self, name: &str) -> Answer<Option<String>> {
        self.known.borrow_mut().push(name.into());
        let mut values = self
            .pairs
            .iter()
            .filter(|(own, _)| own == name)
            .map(|(_, value)| value);
        let first = values.next();
        if values.next().is_some() {
            return Err(Problem::invalid_field(format!(
                "{name} is given more than once"
            )));
        }
        Ok(first.filter(|value| !value.is_empty()).cloned())
    }

    pub fn number(&self, name: &str) -> Answer<Option<u64>> {
        self.parsed(name, "a whole number below 2^64", |text| text.parse().ok())
    }

    pub fn flag(&self, name: &str) -> Answer<Option<bool>> {
        self.parsed(name, "true or false", |text| text.parse().ok())
    }

    pub fn miner(&self) -> Answer<Option<u64>> {
        self.parsed(
            "miner",
            "a number, or an ID address such as f01006",
            miner_number,
        )
    }

    /// `expected` says what `parse` takes.
    pub fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Answer<Option<T>> {
        let Some(text) = self.text(name)? else {
            return Ok(None);
        };
        match parse(text.trim()) {
            Some(value) => Ok(Some(value)),
            None => Err(Problem::invalid_field(format!("{name} must be {expected}"))),
        }
    }
}
