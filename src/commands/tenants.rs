//! `token` and `tenant`.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Subcommand, value_parser};
use proofyard_api::{NewToken, TenantView, TermsChange, TokenView};
use proofyard_types::{Tenant, TokenRole};
use uuid::Uuid;

use crate::commands::jobs::Connection;
use crate::flags::times;
use crate::terminal::{note, or_dash, table, warn};

/// What to do with tokens.
#[derive(Subcommand)]
pub enum Tokens {
    /// Make a token, and print its secret this once
    Create {
        /// Whose jobs it has. Without one, a read token reads the whole cluster
        #[arg(long, value_name = "NAME")]
        tenant: Option<Tenant>,
        #[arg(long, ignore_case = true, value_parser = role_parser())]
        role: TokenRole,
        #[command(flatten)]
        connection: Connection,
    },
    /// List the tokens, without their secrets
    List(Connection),
    /// Stop a token from working. Its jobs go on
    Revoke {
        /// Its id, or the start of that
        id: String,
        #[command(flatten)]
        connection: Connection,
    },
}

fn role_parser() -> impl TypedValueParser<Value = TokenRole> {
    PossibleValuesParser::new(["admin", "submit", "read"]).try_map(|name| name.parse())
}

impl Tokens {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Create {
                tenant,
                role,
                connection,
            } => {
                let token = connection
                    .client()?
                    .create_token(&NewToken { tenant, role })?;
                warn(&token.warnings);
                // Only the secret goes to standard output, for a script to take.
                connection.print(&token, |token| {
                    note(format!(
                        "made token {}; its secret is shown only this once",
                        token.id
                    ));
                    token.token.clone().unwrap_or_default()
                })
            }
            Self::List(connection) => {
                let tokens = connection.client()?.tokens()?;
                connection.print(&tokens, |tokens| describe_tokens(tokens))
            }
            Self::Revoke { id, connection } => {
                let client = connection.client()?;
                let token = client.revoke_token(token_id(&client.tokens()?, &id)?)?;
                connection.print(&token, |token| describe_tokens(std::slice::from_ref(token)))
            }
        }
    }
}

fn token_id(tokens: &[TokenView], start: &str) -> Result<Uuid> {
    let start = start.trim().to_lowercase();
    let mut ids = Vec::from_iter(tokens.iter().map(|token| token.id));
    ids.retain(|id| !start.is_empty() && id.to_string().starts_with(&start));
    match ids[..] {
        [id] => Ok(id),
        [] => anyhow::bail!("no token's id starts so; see `proofyard token list`"),
        _ => anyhow::bail!(
            "the ids of {} tokens start with {start}; give more of it",
            ids.len()
        ),
    }
}

fn describe_tokens(tokens: &[TokenView]) -> String {
    let row = |token: &TokenView| {
        let state = if token.revoked { "revoked" } else { "in use" };
        [
            token.id.to_string(),
            or_dash(token.tenant.as_ref()),
            token.role.to_string(),
            times::shown(token.created_at_ms),
            state.into(),
        ]
    };
    table(
        ["id", "tenant", "role", "created", "state"],
        tokens.iter().map(row),
    )
}

/// What to do with tenants.
#[derive(Subcommand)]
pub enum Tenants {
    /// Set a tenant's weight or quota. What is not given stays as it is
    Set {
        name: Tenant,
        /// Its share of the cards among jobs of equal priority
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
        weight: Option<u32>,
        /// Its unfinished jobs before it is refused, PoSts aside; or none
        #[arg(long, value_name = "N")]
        max_jobs: Option<Quota>,
        #[command(flatten)]
        connection: Connection,
    },
    /// List the tenants
    List(Connection),
}

/// A number of jobs, or no limit.
#[derive(Clone)]
pub struct Quota(Option<u32>);

impl std::str::FromStr for Quota {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "none" => Ok(Self(None)),
            number => Ok(Self(Some(
                number.parse().map_err(|_| "give a number, or none")?,
            ))),
        }
    }
}

impl Tenants {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Set {
                name,
                weight,
                max_jobs,
                connection,
            } => {
                let max_jobs = max_jobs.map(|quota| quota.0);
                let tenant = connection
                    .client()?
                    .set_terms(&name, &TermsChange { weight, max_jobs })?;
                connection.print(&tenant, |tenant| {
                    describe_tenants(std::slice::from_ref(tenant))
                })
            }
            Self::List(connection) => {
                let tenants = connection.client()?.tenants()?;
                connection.print(&tenants, |tenants| describe_tenants(tenants))
            }
        }
    }
}

fn describe_tenants(tenants: &[TenantView]) -> String {
    let row = |tenant: &TenantView| {
        [
            tenant.name.to_string(),
            tenant.weight.to_string(),
            or_dash(tenant.max_jobs),
            tenant.counted_jobs.to_string(),
        ]
    };
    table(
        ["name", "weight", "max jobs", "counted now"],
        tenants.iter().map(row),
    )
}
