//! Reads a circom key's points into the form and the order that the kernels take.

use proofyard_circom::Curve;
use proofyard_circom::curve::Point;
use proofyard_circom::zkey::{Key, Query};
use proofyard_groth16::domain::bit_reverse;
use proofyard_groth16::{Bits, Progress, Result, host_memory};
use rayon::prelude::*;

use crate::kernels::{Affine, CircomCoordinate, OnCard};
use crate::memory::{DeviceBuffer, StagingBuffer};
use crate::msm::{Density, DeviceDensity};

/// Points that are read at a time.
const PIECE: usize = 1 << 18;

/// A key's points on the host. Each is on its curve.
pub struct HostPoints<C: OnCard> {
    h: Vec<Affine<C::Fp>>,
    l: HostQuery<C::Fp>,
    a: HostQuery<C::Fp>,
    b: HostQuery<C::Fp2>,
}

/// The points of those wires that have one. Much of B is infinity, which is left out.
struct HostQuery<F> {
    points: Vec<Affine<F>>,
    has_point: Bits,
}

impl<C: OnCard> HostPoints<C> {
    pub fn read(key: &Key<C>, progress: Progress) -> Result<Self> {
        let _reserved = host_memory::reserve(key.point_bytes())?;
        Ok(Self {
            h: read_h(key, progress)?,
            l: HostQuery::read(key, Query::L, key.shape.first_private(), progress)?,
            a: HostQuery::read(key, Query::A, 0, progress)?,
            b: HostQuery::read(key, Query::B2, 0, progress)?,
        })
    }
}

/// In bit-reversed order, as the transforms leave the quotient.
fn read_h<C: OnCard>(key: &Key<C>, progress: Progress) -> Result<Vec<Affine<C::Fp>>> {
    let rows = key.shape.rows;
    let points: Vec<C::G1> = key.points(Query::H, 0..rows)?;
    progress((rows * C::G1::BYTES) as u64);
    let point_at = |place| C::Fp::from_host(&points[bit_reverse(place, rows.ilog2())]);
    Ok((0..rows).into_par_iter().map(point_at).collect())
}

impl<F: CircomCoordinate> HostQuery<F> {
    /// The query's first point belongs to `first_wire`.
    fn read<C: Curve>(
        key: &Key<C>,
        query: Query,
        first_wire: usize,
        progress: Progress,
    ) -> Result<Self> {
        let count = key.shape.wires - first_wire;
        let mut points = Vec::with_capacity(count);
        let mut has_point = Bits::default();
        has_point.append_repeated(false, first_wire);
        for first in (0..count).step_by(PIECE) {
            let piece: Vec<F::Point> = key.points(query, first..count.min(first + PIECE))?;
            for point in &piece {
                has_point.push((!point.is_infinity()).into(), 1);
            }
            let finite = piece.iter().filter(|point| !point.is_infinity());
            points.extend(finite.map(F::from_host));
            progress((piece.len() * F::Point::BYTES) as u64);
        }
        Ok(Self { points, has_point })
    }
}

/// The same on the card.
pub struct DevicePoints<C: OnCard> {
    pub h: DeviceBuffer<Affine<C::Fp>>,
    pub l: DeviceQuery<C::Fp>,
    pub a: DeviceQuery<C::Fp>,
    pub b: DeviceQuery<C::Fp2>,
}

/// Some wires' points, and which wires those are.
pub struct DeviceQuery<F> {
    pub points: DeviceBuffer<Affine<F>>,
    pub density: DeviceDensity,
}

impl<C: OnCard> DevicePoints<C> {
    pub fn new(staging: &mut StagingBuffer, host: &HostPoints<C>) -> Result<Self> {
        Ok(Self {
            h: staging.upload_new(&host.h)?,
            l: DeviceQuery::new(staging, &host.l)?,
            a: DeviceQuery::new(staging, &host.a)?,
            b: DeviceQuery::new(staging, &host.b)?,
        })
    }
}

impl<F: CircomCoordinate> DeviceQuery<F> {
    fn new(staging: &mut StagingBuffer, host: &HostQuery<F>) -> Result<Self> {
        Ok(Self {
            points: staging.upload_new(&host.points)?,
            density: DeviceDensity::new(staging, Density::new(&host.has_point))?,
        })
    }
}
