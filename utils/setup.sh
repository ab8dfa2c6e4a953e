# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

die() {
  echo "error: $1" >&2
  exit 1
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  local missing=() package sudo=()
  if ! grep -qsx 'ID=debian' /etc/os-release; then
    echo "This is not Debian, so nothing is installed. If the next steps fail,"
    echo "install your system's equivalents of: $*"
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "Installing from Debian: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Puts an nvcc on PATH.
need_nvcc() {
  local toolkit=$build/toolkit folder client
  local packages=(cuda-version=13.0 cuda-nvcc-impl cuda-cudart-dev
    cuda-cudart-static cuda-driver-dev cuda-cccl libcurand-dev)
  command -v nvcc >/dev/null && return
  for folder in "${CUDA_HOME:-/usr/local/cuda}" "$toolkit"; do
    if [[ -x $folder/bin/nvcc ]]; then
      PATH=$PATH:$folder/bin
      return
    fi
  done
  client=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "there is no nvcc. Install the CUDA toolkit and put its bin folder on
PATH; or install micromamba or conda, and this script will fetch the toolkit."
  echo "Installing from conda-forge into $toolkit: ${packages[*]}"
  "$client" create -y -q -p "$toolkit" --override-channels -c conda-forge \
    "${packages[@]}"
  PATH=$PATH:$toolkit/bin
}

# Builds the named targets, or all.
build_project() {
  need_packages g++ cmake ninja-build python3 libxxhash-dev libgtest-dev \
    llvm-22-dev llvm-22-tools libclang-22-dev libclang-cpp22-dev
  need_nvcc
  if [[ ! -f $build/build.ninja ]]; then
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING \
      -DCUINT_WERROR="${CI:-OFF}"
  fi
  cmake --build "$build" --parallel "$(nproc)" --target "${@:-all}"
}
