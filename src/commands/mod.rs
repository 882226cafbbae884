//! The commands. Each is a struct of its flags, with a `run` method.

pub mod adapters;
pub mod bench;
pub mod changes;
pub mod demo;
pub mod doctor;
pub mod health;
pub mod jobs;
pub mod lists;
pub mod params;
pub mod prove;
pub mod sample;
pub mod selection;
pub mod servers;
pub mod tenants;
pub mod usage;
pub mod verify;
