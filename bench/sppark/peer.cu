// sppark's G1 MSM and NTT behind a C interface, on data that is already on the card.

// sppark's templates read these names as they are included.
#include <ff/bls12-381.hpp>
//
#include <ec/jacobian_t.hpp>
#include <ec/xyzz_t.hpp>

using point_t = jacobian_t<fp_t>;
using bucket_t = xyzz_t<fp_t>;
using affine_t = bucket_t::affine_t;
using scalar_t = fr_t;

#include <msm/pippenger.cuh>
#include <ntt/ntt.cuh>

#ifndef __CUDA_ARCH__
using Msm = msm_t<bucket_t, point_t, affine_t, scalar_t>;

// Allocates the buckets, and lets the driver keep what sppark allocates during a call, so that neither is timed.
extern "C" Msm* peer_prepare(size_t count) {
    cudaMemPool_t pool;
    uint64_t keep = ~0ull;
    CUDA_OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CUDA_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    return new Msm(nullptr, count);
}

extern "C" int peer_msm(Msm* msm, point_t* sum, affine_t* points, scalar_t* scalars, size_t count) {
    return msm->invoke(*sum, dev_ptr_t<affine_t>(points), count, dev_ptr_t<scalar_t>(scalars), false).code;
}

// In the orders that need no permutation. sppark's inverse also divides by n.
extern "C" void peer_transform(fr_t* vector, uint32_t bits, bool inverse, size_t times) {
    const gpu_t& gpu = select_gpu(0);
    auto order = inverse ? NTT::InputOutputOrder::RN : NTT::InputOutputOrder::NR;
    auto direction = inverse ? NTT::Direction::inverse : NTT::Direction::forward;
    while (times--) NTT::Base_dev_ptr(gpu, vector, bits, order, direction, NTT::Type::standard);
    gpu.sync();
}
#endif
