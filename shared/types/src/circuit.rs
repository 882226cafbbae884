//! Names a circuit, and says how its work is treated.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A circuit under one verifying key: what a job needs of a GPU node, and what one offers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CircuitSpec {
    /// Such as `porep-32g`.
    pub circuit: String,
    /// Names the key, so that work goes only to nodes whose proofs the coordinator would accept.
    pub key: String,
    /// Whether its [`Class`] is express.
    pub express: bool,
    /// At least the packed size of a partition's assignment.
    pub assignment_bytes: u64,
}

impl CircuitSpec {
    /// Whether both name one circuit and key. Releases may estimate sizes differently.
    pub fn matches(&self, other: &Self) -> bool {
        self.circuit == other.circuit && self.key == other.key
    }

    /// Any key but one of bellperson's does, as in `zkey:…`.
    pub fn key_names_its_format(&self) -> bool {
        self.key.contains(':')
    }

    /// What a synth node asks for, to get the jobs that need this program of the circuit's.
    pub fn with_program(&self, digest: &str) -> Self {
        Self {
            key: format!("{}:{digest}", self.key),
            ..self.clone()
        }
    }

    /// Which workers take its partitions.
    pub fn class(&self) -> Class {
        if self.express {
            Class::Express
        } else {
            Class::Normal
        }
    }
}

/// Each class has lanes and workers of its own at every step, so that one never waits behind the
/// other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Normal,
    /// Due within seconds, as a WinningPoSt is. Its circuits stay loaded.
    Express,
}

impl Class {
    pub const ALL: [Self; 2] = [Self::Normal, Self::Express];
}

/// One value for each [`Class`].
#[derive(Clone, Debug, Default)]
pub struct PerClass<T> {
    normal: T,
    express: T,
}

impl<T> PerClass<T> {
    pub fn from_fn(mut make: impl FnMut(Class) -> T) -> Self {
        Self {
            normal: make(Class::Normal),
            express: make(Class::Express),
        }
    }
}

impl<T> Index<Class> for PerClass<T> {
    type Output = T;

    fn index(&self, class: Class) -> &T {
        match class {
            Class::Normal => &self.normal,
            Class::Express => &self.express,
        }
    }
}

impl<T> IndexMut<Class> for PerClass<T> {
    fn index_mut(&mut self, class: Class) -> &mut T {
        match class {
            Class::Normal => &mut self.normal,
            Class::Express => &mut self.express,
        }
    }
}
