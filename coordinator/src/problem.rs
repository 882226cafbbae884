//! Why a call was not answered as asked. Each server shows a [`Problem`] in its own way.

use actix_web::http::StatusCode;
use proofyard_queue::Error as QueueError;
use proofyard_workload::{Code, Refusal};
use strum::IntoStaticStr;

/// The outcome of a call.
pub type Answer<T> = Result<T, Problem>;

/// Why a call was not answered as asked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail} [{}]", code.name())]
pub struct Problem {
    pub status: StatusCode,
    pub code: ProblemCode,
    pub detail: String,
}

/// The kind of a [`Problem`]. docs/errors.md gives each one's cause and remedy, and the names never
/// change.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ProblemCode {
    AddressNotAllowed,
    CrossOrigin,
    DeadlinePassed,
    Forbidden,
    InputLost,
    JobTooLarge,
    NoProof,
    NoSuchJob,
    NoSuchNode,
    NoSuchRoute,
    NoSuchToken,
    QueueFull,
    Stopping,
    StoreUnavailable,
    Unauthorized,
    UploadFailed,
    /// One that a workload gives too.
    Workload(Code),
}

impl ProblemCode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Workload(code) => code.name(),
            own => own.into(),
        }
    }

    /// A problem of this kind, with the status that it usually has.
    pub fn because(self, detail: impl ToString) -> Problem {
        let status = match self {
            Self::AddressNotAllowed | Self::CrossOrigin | Self::Forbidden => StatusCode::FORBIDDEN,
            Self::JobTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::InputLost | Self::NoProof => StatusCode::CONFLICT,
            Self::NoSuchJob | Self::NoSuchNode | Self::NoSuchRoute | Self::NoSuchToken => {
                StatusCode::NOT_FOUND
            }
            Self::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            Self::Stopping | Self::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::DeadlinePassed
            | Self::UploadFailed
            | Self::Workload(Code::InvalidJson | Code::MissingField | Code::InvalidField) => {
                StatusCode::BAD_REQUEST
            }
            Self::Workload(Code::Internal) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Workload(_) => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Problem {
            status,
            code: self,
            detail: detail.to_string(),
        }
    }
}

impl Problem {
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn invalid_field(detail: impl ToString) -> Self {
        ProblemCode::Workload(Code::InvalidField).because(detail)
    }

    /// The thread or the actor that had the call has gone.
    pub fn cut_short() -> Self {
        let detail =
            "the request was cut short by a shutdown or a fault; see the coordinator's log";
        ProblemCode::Workload(Code::Internal).because(detail)
    }

    /// The same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self.code,
            ProblemCode::QueueFull | ProblemCode::Stopping | ProblemCode::StoreUnavailable
        )
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        ProblemCode::Workload(refusal.code).because(refusal.detail)
    }
}

impl From<QueueError> for Problem {
    fn from(error: QueueError) -> Self {
        let code = match error {
            QueueError::NoSuchJob(_) => ProblemCode::NoSuchJob,
            QueueError::Full(_) | QueueError::OverQuota(_) => ProblemCode::QueueFull,
            QueueError::DeadlinePassed { .. } => ProblemCode::DeadlinePassed,
            QueueError::WitnessDeleted(_) => ProblemCode::InputLost,
            QueueError::Store(_) => ProblemCode::StoreUnavailable,
        };
        code.because(error)
    }
}
