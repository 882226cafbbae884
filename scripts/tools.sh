# shellcheck shell=bash
# Sourced by the other scripts: finds a program, or installs it.

tools=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools

# conda_install PREFIX PACKAGE...
conda_install() {
    local conda verb=create
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return
    [[ ! -d $1/conda-meta ]] || verb=install
    "$conda" "$verb" --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

apt_install() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    command -v apt-get >/dev/null && "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1"
}

# need PROGRAM DEBIAN_PACKAGE [CONDA_PACKAGE]. conda-forge comes first, since it needs no root and starts no service.
need() {
    PATH=$PATH:$tools/$1/bin
    command -v "$1" >/dev/null && return
    echo "Installing $1" >&2
    { (($# > 2)) && conda_install "$tools/$1" "$3"; } || apt_install "$2" ||
        { echo "Cannot install $1: put it on PATH and run this again" >&2 && return 1; }
}

# Sets CUDA_LIBRARY_PATH to a toolkit that can compile the kernels and link the driver. It needs no GPU.
need_cuda() {
    export CUDA_LIBRARY_PATH=${CUDA_LIBRARY_PATH:-/usr/local/cuda}
    [[ -x $CUDA_LIBRARY_PATH/bin/nvcc ]] && return
    CUDA_LIBRARY_PATH=$tools/cuda
    [[ -x $CUDA_LIBRARY_PATH/bin/nvcc ]] ||
        conda_install "$CUDA_LIBRARY_PATH" cuda-{nvcc-impl,cudart-dev,cudart-static,driver-dev,cccl}=13.0 ||
        { echo "Cannot find nvcc: set CUDA_LIBRARY_PATH to a CUDA 13 toolkit, or install micromamba" >&2 && return 1; }
}
