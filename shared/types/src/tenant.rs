//! Whose a job is, and what a token's holder may do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

const DEFAULT_NAME: &str = "default";
const MAX_NAME_BYTES: usize = 64;

/// One of those who share a cluster, by name: any line of text of up to 64 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(as = TenantName)]
pub struct Tenant(String);

/// Why some text cannot name a tenant.
#[derive(Debug, thiserror::Error)]
#[error("a tenant's name must be one line of 1 to {MAX_NAME_BYTES} bytes, and not only dots")]
pub struct BadTenantName;

impl Tenant {
    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_default(&self) -> bool {
        self.0 == DEFAULT_NAME
    }
}

/// It has the jobs of whoever is no tenant.
impl Default for Tenant {
    fn default() -> Self {
        Self(DEFAULT_NAME.into())
    }
}

impl FromStr for Tenant {
    type Err = BadTenantName;

    fn from_str(text: &str) -> Result<Self, BadTenantName> {
        let name = text.trim();
        // In a URL, `.` and `..` are no names.
        let is_blank = name.chars().all(|letter| letter == '.');
        if is_blank || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(BadTenantName);
        }
        Ok(Self(name.into()))
    }
}

impl TryFrom<String> for Tenant {
    type Error = BadTenantName;

    fn try_from(text: String) -> Result<Self, BadTenantName> {
        text.parse()
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a token's holder may do.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum TokenRole {
    Admin,
    Submit,
    Read,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_any_short_line_of_text() {
        for name in ["acme", "Acme & Söhne", "=1+1", "a/b:c", &"x".repeat(64)] {
            assert_eq!(format!(" {name}\n").parse::<Tenant>().unwrap().name(), name);
        }
        for name in ["", " ", "..", "a\nb", "\u{1b}[2J", &"x".repeat(65)] {
            assert!(name.parse::<Tenant>().is_err(), "{name:?}");
        }
    }
}
