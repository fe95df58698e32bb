# shellcheck shell=bash
# Installs and builds, for the other scripts. Everything here writes to standard error alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$PATH:/usr/local/cuda/bin
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
missing=()

have() { command -v "$1" >/dev/null; }

# want_program PROGRAM PACKAGE
want_program() { have "$1" || missing+=("$2"); }

# want_header HEADER PACKAGE
want_header() {
  local prefix prefixes
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:/usr/local:/usr"
  for prefix in "${prefixes[@]}"; do
    if [[ -n $prefix && -e $prefix/include/$1 ]]; then return; fi
  done
  missing+=("$2")
}

want_venv() { python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv); }

# Builds that are configured after this have farfold::mpi.
want_mpi() { have mpicxx && have mpirun || missing+=(libopenmpi-dev openmpi-bin); }

want_python_headers() {
  local folder
  folder=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null) || true
  [[ -e $folder/Python.h ]] || missing+=(python3-dev)
}

want_build_tools() {
  want_program "${CXX:-c++}" g++
  want_program cmake cmake
  want_program ninja ninja-build
  want_header eigen3/Eigen/Core libeigen3-dev
  want_header hwy/highway.h libhwy-dev
  want_header CLI/CLI.hpp libcli11-dev
  want_header csv.h libcsv-dev
  want_header nlohmann/json.hpp nlohmann-json3-dev
  want_header gmock/gmock.h libgmock-dev
}

install_missing() {
  ((${#missing[@]} > 0)) || return 0
  if ! have apt-get; then
    echo "No apt-get here, so going on without: ${missing[*]}"
    return
  fi
  echo "Installing ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
  missing=()
} >&2

# Builds configured from here on share their objects, so scripts/test-install compiles few again.
use_ccache() {
  want_program ccache ccache
  install_missing
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root
  # ccache tells compilers apart by name, and pip would call this one g++.
  export CXX=${CXX:-c++}
}

# configure cpu|cuda|sanitize [NAME CMAKE-ARGS...]: prepares that build, or a variant of it under
# another name, and sets $build to its directory.
configure() {
  want_build_tools
  install_missing

  build=$root/build-${2:-$1}
  [[ ! -e $build/build.ninja ]] || return 0
  local options=(-DFARFOLD_CUDA=OFF)
  case $1 in
    cuda) options=(-DFARFOLD_CUDA=ON) ;;
    sanitize)
      # Checking scopes would keep every temporary of the vector loops in memory.
      local checks="-fsanitize=address,undefined -fno-sanitize-address-use-after-scope"
      options+=(-DFARFOLD_PRECOMPILE_HEADERS=ON "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -g1 -D_GLIBCXX_ASSERTIONS"
        "-DCMAKE_CXX_FLAGS=$checks -fno-sanitize-recover=all"
        "-DCMAKE_C_FLAGS=$checks -fno-sanitize-recover=all" "-DCMAKE_EXE_LINKER_FLAGS=$checks")
      ;;
  esac
  cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING "${options[@]}" "${@:3}"
} >&2

# compile TARGETS...
compile() { cmake --build "$build" --parallel "$jobs" --target "$@" >&2; }

# pick_build TEST...: prints cuda if there is nvcc and TEST succeeds, and cpu if not.
# FARFOLD_CUDA=ON or OFF overrides that.
pick_build() {
  case ${FARFOLD_CUDA:-} in
    ON) echo cuda ;;
    OFF) echo cpu ;;
    "") if have "${CUDACXX:-nvcc}" && "$@" &>/dev/null; then echo cuda; else echo cpu; fi ;;
    *)
      echo "FARFOLD_CUDA is $FARFOLD_CUDA, and must be ON or OFF" >&2
      return 2
      ;;
  esac
}

# Puts a Python with the packages of scripts/requirements.txt first on the PATH.
use_python() {
  local venv=$root/build-python wanted=$root/scripts/requirements.txt
  if ! cmp -s "$wanted" "$venv/requirements.txt"; then
    want_venv
    install_missing
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement "$wanted"
    cp "$wanted" "$venv/requirements.txt"
  fi
  PATH=$venv/bin:$PATH
} >&2
