//! Tenants' tokens. The store has only their hashes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofyard_api::{NewToken, TokenView};
use proofyard_queue::{Queue, Result};
use proofyard_store::{Batch, Micros, encode};
use proofyard_types::{Tenant, TokenRole};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::caller::Caller;

/// Every secret starts so, which tells it from `--token` and lets scanners find a leaked one.
pub const PREFIX: &str = "pyt_";
/// The index of their hashes.
const TOKENS: &str = "tokens";
/// So long may a revoked token go on working at another coordinator.
const TRUSTED_FOR: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Token {
    id: Uuid,
    tenant: Option<Tenant>,
    role: TokenRole,
    created_at: Micros,
    is_revoked: bool,
}

impl Token {
    fn view(self) -> TokenView {
        TokenView {
            id: self.id,
            tenant: self.tenant,
            role: self.role,
            created_at_ms: self.created_at / 1000,
            revoked: self.is_revoked,
            token: None,
            warnings: Vec::new(),
        }
    }
}

/// A secret is 256 random bits, so a fast hash hides it as well as a slow one would.
pub fn hash_of(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

fn token_key(hash: &str) -> String {
    format!("token:{hash}")
}

fn save(queue: &Queue, hash: String, token: &Token) -> Result<()> {
    Ok(queue.store().commit(Batch {
        write: vec![(token_key(&hash), Some(encode(token)))],
        list: vec![(TOKENS.into(), hash)],
        ..Batch::default()
    })?)
}

fn all(queue: &Queue) -> Result<Vec<(String, Token)>> {
    let hashes = queue.store().members_of(TOKENS, "", usize::MAX)?;
    let keys: Vec<_> = hashes.iter().map(|hash| token_key(hash)).collect();
    let found = hashes.into_iter().zip(queue.store().records(&keys)?);
    Ok(found
        .filter_map(|(hash, token)| Some((hash, token?)))
        .collect())
}

pub fn create(queue: &Queue, NewToken { tenant, role }: NewToken) -> Result<TokenView> {
    if let Some(tenant) = &tenant {
        queue.amend_terms(tenant, |_| {})?;
    }
    let secret = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()));
    let token = Token {
        id: Uuid::new_v4(),
        tenant,
        role,
        created_at: queue.now()?,
        is_revoked: false,
    };
    save(queue, hash_of(&secret), &token)?;
    tracing::info!(id = %token.id, %role, "created a token");
    Ok(TokenView {
        token: Some(secret),
        ..token.view()
    })
}

/// Oldest first.
pub fn list(queue: &Queue) -> Result<Vec<TokenView>> {
    let mut tokens = all(queue)?;
    tokens.sort_by_key(|(_, token)| token.created_at);
    Ok(tokens.into_iter().map(|(_, token)| token.view()).collect())
}

/// The tokens that this coordinator has seen to be good, by their hashes, and when. Only those are
/// kept, so strangers cannot fill it.
#[derive(Default)]
pub struct KnownTokens(Mutex<HashMap<String, (Caller, Instant)>>);

impl KnownTokens {
    pub fn was_good(&self, hash: &str) -> bool {
        self.0.lock().contains_key(hash)
    }

    /// Its holder, if it was good a moment ago.
    pub fn recent(&self, hash: &str) -> Option<Caller> {
        let (caller, checked_at) = self.0.lock().get(hash).cloned()?;
        (checked_at.elapsed() < TRUSTED_FOR).then_some(caller)
    }

    /// Its holder, if the store says that it is good.
    pub fn check(&self, queue: &Queue, hash: String) -> Result<Option<Caller>> {
        let asked_at = Instant::now();
        let token = queue.store().record::<Token>(&token_key(&hash))?;
        let Some(token) = token.filter(|token| !token.is_revoked) else {
            self.0.lock().remove(&hash);
            return Ok(None);
        };
        let caller = Caller::new(token.role, token.tenant);
        self.0.lock().insert(hash, (caller.clone(), asked_at));
        Ok(Some(caller))
    }

    /// `None` if there is no such token.
    pub fn revoke(&self, queue: &Queue, id: Uuid) -> Result<Option<TokenView>> {
        let Some((hash, mut token)) = all(queue)?.into_iter().find(|(_, token)| token.id == id)
        else {
            return Ok(None);
        };
        token.is_revoked = true;
        save(queue, hash.clone(), &token)?;
        self.0.lock().remove(&hash);
        tracing::info!(%id, "revoked a token");
        Ok(Some(token.view()))
    }
}
