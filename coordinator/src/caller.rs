//! Who is calling, and what they may do and see.

use proofyard_queue::{Error as QueueError, Job, Queue};
use proofyard_types::{Tenant, TokenRole};
use uuid::Uuid;

use crate::problem::{Answer, ProblemCode};

/// The holder of a token, or a gRPC client.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub role: TokenRole,
    /// Whose its new jobs are.
    pub tenant: Tenant,
    /// Whether it sees only that tenant's.
    pub is_confined: bool,
}

/// What a call needs of its caller.
#[derive(Clone, Copy, Debug)]
pub enum Right {
    /// To read about the jobs that it sees. Every role has this.
    Read,
    /// To submit, cancel and retry.
    Submit,
    /// To read about the nodes, and about all tenants together.
    Watch,
    Administer,
}

impl Caller {
    pub fn new(role: TokenRole, tenant: Option<Tenant>) -> Self {
        Self {
            role,
            is_confined: role != TokenRole::Admin && tenant.is_some(),
            tenant: tenant.unwrap_or_default(),
        }
    }

    pub fn administrator() -> Self {
        Self::new(TokenRole::Admin, None)
    }

    pub fn has(&self, right: Right) -> bool {
        match (right, self.role) {
            (Right::Read, _) | (_, TokenRole::Admin) => true,
            (Right::Submit, role) => role == TokenRole::Submit,
            (Right::Watch, _) => !self.is_confined,
            (Right::Administer, _) => false,
        }
    }

    pub fn require(&self, right: Right) -> Answer<()> {
        let needed = match right {
            _ if self.has(right) => return Ok(()),
            Right::Read | Right::Submit => "the role submit or admin",
            Right::Watch => "the role admin, or read with no tenant",
            Right::Administer => "the role admin",
        };
        let detail = format!("this needs {needed}, and the caller has {}", self.role);
        Err(ProblemCode::Forbidden.because(detail))
    }

    /// The only tenant whose jobs it sees, if there is one.
    pub fn scope(&self) -> Option<&Tenant> {
        self.is_confined.then_some(&self.tenant)
    }

    pub fn sees(&self, tenant: &Tenant) -> bool {
        self.scope().is_none_or(|own| own == tenant)
    }

    /// Another tenant's job is like one that does not exist.
    pub fn job(&self, queue: &Queue, id: Uuid) -> proofyard_queue::Result<Job> {
        let job = queue.job(id)?;
        if !self.sees(&job.spec.tenant) {
            return Err(QueueError::NoSuchJob(id));
        }
        Ok(job)
    }
}
