# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

die() {
  echo "error: $1" >&2
  exit 1
}

# Each script takes --conda as its first argument, and the choice is kept for as
# long as the build folder is.
conda=$build/conda
use_conda=false
if [[ ${1:-} == --conda ]]; then
  shift
  use_conda=true
elif [[ -d $conda ]]; then
  use_conda=true
fi

# Installs those of the named Debian packages that are missing.
need_packages() {
  local missing=() package sudo=()
  if ! grep -qsx 'ID=debian' /etc/os-release; then
    echo "This is not Debian, so nothing is installed. If the next steps fail,"
    echo "use --conda, or install your system's equivalents of: $*"
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "use --conda, which needs no root; or as root, run:
apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "Installing from Debian: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Makes an environment of the named packages in the folder given first.
from_conda_forge() {
  local client
  client=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "install micromamba or conda, so that this script can fetch: ${*:2}"
  echo "Installing from conda-forge into $1: ${*:2}"
  "$client" create -y -q -p "$1" --override-channels -c conda-forge "${@:2}"
}

# Puts an nvcc on PATH.
need_nvcc() {
  local toolkit=$build/toolkit folder
  local packages=(cuda-version=13.0 cuda-nvcc-impl cuda-cudart-dev
    cuda-cudart-static cuda-driver-dev cuda-cccl cuda-nvtx-dev libcurand-dev
    libcublas-dev)
  command -v nvcc >/dev/null && return
  for folder in "${CUDA_HOME:-/usr/local/cuda}" "$toolkit"; do
    if [[ -x $folder/bin/nvcc ]]; then
      PATH=$PATH:$folder/bin
      return
    fi
  done
  echo "There is no nvcc on PATH."
  from_conda_forge "$toolkit" "${packages[@]}"
  PATH=$PATH:$toolkit/bin
}

# Installs all that the build and the tests need.
need_tools() {
  if $use_conda; then
    command -v "${CXX:-g++}" >/dev/null ||
      die "there is no g++, which nvcc needs too; install it or load its module"
    [[ -x $conda/bin/llvm-config ]] ||
      from_conda_forge "$conda" clangdev=22 llvmdev=22 lit xxhash gtest cmake \
        ninja make pkg-config python nlohmann_json cli11
    PATH=$conda/bin:$PATH
    export CMAKE_PREFIX_PATH=$conda
  else
    need_packages g++ cmake make ninja-build pkgconf python3-dev libxxhash-dev \
      libgtest-dev llvm-22-dev llvm-22-tools libclang-22-dev libclang-cpp22-dev \
      nlohmann-json3-dev libcli11-dev
  fi
  need_nvcc
}

# Builds the named targets, or all.
build_project() {
  if $use_conda && [[ -f $build/build.ninja && ! -d $conda ]]; then
    die "$build was set up without --conda; remove it first"
  fi
  need_tools
  # CI without a GPU could not run them.
  local variants=ON
  [[ -z ${CI:-} ]] || command -v nvidia-smi >/dev/null || variants=OFF
  if [[ ! -f $build/build.ninja ]]; then
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING \
      -DCUINT_WERROR="${CI:-OFF}" -DCUINT_GPU_VARIANTS="$variants"
  fi
  cmake --build "$build" --parallel "$(nproc)" --target "${@:-all}"
}
