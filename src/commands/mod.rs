pub mod bench;
pub mod demo;
pub mod jobs;
pub mod lists;
pub mod params;
pub mod sample;
pub mod servers;
pub mod verify;
