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

apt_get() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -y -qq "$@" >&2
}

apt_update() {
    [[ -n ${apt_is_updated:-} ]] || { command -v apt-get >/dev/null && apt_get update && apt_is_updated=1; }
}

apt_install() {
    apt_update && apt_get install --no-install-recommends "$1"
}

cannot_install() {
    echo "Cannot install $1: put it on PATH and run this again" >&2
    return 1
}

# need PROGRAM DEBIAN_PACKAGE [CONDA_PACKAGE]. conda-forge comes first, since it needs no root and starts no service.
need() {
    PATH=$PATH:$tools/$1/bin
    command -v "$1" >/dev/null && return
    echo "Installing $1" >&2
    { (($# > 2)) && conda_install "$tools/$1" "$3"; } || apt_install "$2" || cannot_install "$1"
}

# Unpacked and not installed, which would start a service. From Debian 13 on, promtool is a package of its own.
need_prometheus() {
    PATH=$PATH:$tools/prometheus/usr/bin
    command -v prometheus >/dev/null && command -v promtool >/dev/null && return
    echo "Installing prometheus" >&2
    mkdir -p "$tools/prometheus"
    (
        apt_update && cd "$tools/prometheus" && apt-get download -qq prometheus 2>/dev/null || exit
        apt-get download -qq promtool 2>/dev/null || true
        for package in *.deb; do dpkg --extract "$package" . && rm "$package"; done
    ) || cannot_install "prometheus and promtool"
}

# Puts a Python with tests/web/requirements.txt first on PATH.
need_python() {
    if [[ ! -x $tools/python/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv || cannot_install python3 || return
        python3 -m venv "$tools/python"
    fi
    PATH=$tools/python/bin:$PATH
    pip install --quiet --no-compile --requirement "$tools/../tests/web/requirements.txt"
}

# run_web_linter biome|tsc ARGUMENT...
run_web_linter() {
    [[ -x $tools/web/bin/tsc ]] || conda_install "$tools/web" biome=2.4 typescript=5.9 ||
        { echo "Cannot install Biome and TypeScript: install micromamba" >&2 && return 1; }
    PATH=$tools/web/bin:$PATH CONDA_PREFIX=$tools/web "$@"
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
