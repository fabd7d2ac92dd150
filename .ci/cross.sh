# shellcheck shell=bash
# What .ci/windows and .ci/posix share. Source it.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=/ CCACHE_DEPEND=1
export CCACHE_DIR=${CCACHE_DIR:-$PWD/build/ccache}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
unset "${!POPPACK_@}"

header_packages=(libflatbuffers-dev libfmt-dev libcli11-dev nlohmann-json3-dev libxxhash-dev)
tools/dev need cmake ninja-build ccache flatbuffers-compiler clang-tidy-22 dpkg-dev \
  python3-xxhash python3-zstandard python3-cryptography "${header_packages[@]}"

quick=(-G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None)
# shellcheck disable=SC2034
ours=("${quick[@]}" -DCMAKE_UNITY_BUILD=ON -DPOPPACK_WERROR=ON)

# build_into PREFIX SOURCE FLAG...
build_into() {
  cmake -S "$2" -B "$1/build" "${quick[@]}" --no-warn-unused-cli -Wno-dev --install-prefix "$1" "${@:3}" >/dev/null
  cmake --build "$1/build" --target install >/dev/null
  rm -r "$1/build"
}

# debian_source NAME FOLDER: unpacks a source package, from the sources that this machine uses.
debian_source() {
  local state=$2.apt
  mkdir -p "$state"/{lists/partial,parts}
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' \
    'Created-By: Packages' 'Release: bookworm' | sort -u >"$state/sources.list"
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/parts"
    -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" -o APT::Sandbox::User=root)
  "${apt[@]}" update
  (cd "$state" && "${apt[@]}" source --download-only "$1" >/dev/null)
  rm -rf "$2"
  dpkg-source --no-copy -x "$state"/*.dsc "$2" >/dev/null 2>&1
  rm -r "$state"
}

# gather_libraries PLATFORM PREFIX FLAG...: puts what Poppack needs for one of conda-forge's
# platforms into PREFIX. FLAGs tell CMake how to compile for it.
gather_libraries() {
  local platform=$1 prefix=$2 package
  [[ ! -e $prefix/include/zip.h ]] || return 0
  rm -rf "$prefix"
  mkdir -p "$prefix"/{include,lib}
  # Only unpacked: to install them for macOS takes its tools.
  CONDA_OVERRIDE_OSX=13 CONDA_PKGS_DIRS=$prefix/packages micromamba create -q -y -p "$prefix/unused" --platform "$platform" \
    --download-only --no-deps -c conda-forge zstd lz4-c zlib libzlib openssl=3 >/dev/null
  find "$prefix/packages" -name index.json -path '*/info/*' -printf '%h\n' | while read -r package; do
    package=${package%/info}
    [[ ! -d $package/Library ]] || package+=/Library
    cp -a "$package"/. "$prefix"
  done
  rm -rf "$prefix/packages"
  # Debian's headers, away from those of its C library.
  dpkg -L "${header_packages[@]}" libfmt9 | sed -n 's,^/usr/,,p' | grep -v '^share/doc' |
    tar -C /usr --no-recursion -cf - -T - | tar -C "$prefix" -xf -
  mkdir -p "$prefix/share/cmake/debian"
  cp -a "$prefix"/lib/*-linux-gnu/cmake/fmt "$prefix/share/cmake/debian"
  debian_source libzip "$prefix/libzip"
  build_into "$prefix" "$prefix/libzip" "${@:3}" \
    -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,BZIP2,LZMA,ZSTD}"=OFF" \
    -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}"=OFF"
}

# finding_in PREFIX: the flags that have CMake look for libraries there alone.
finding_in() {
  printf '%s\n' -DCMAKE_FIND_ROOT_PATH="$1" -DCMAKE_PREFIX_PATH=/ -Dfmt_DIR="$1/share/cmake/debian/fmt" \
    -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}"=ONLY" -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER
}

# refuses OPTION FLAG...: fails unless CMake says that this system cannot have that part.
refuses() {
  local scratch said
  scratch=$(mktemp -d)
  said=$(cmake -S . -B "$scratch" "${quick[@]}" "${@:2}" -D"$1"=ON 2>&1 || true)
  rm -r "$scratch"
  [[ $said == *"$1 needs Linux"* ]] || { echo "$1 was not refused: $said" && return 1; }
}
