# shellcheck shell=sh
# Sourced by the package tests, whose one argument is the build folder.
#
# The stranger is a user who is not root and has an empty environment. For them, in a mount
# namespace, the checkout and the build folder are empty and the real ROCr is an empty file. Their
# home is the test's working folder, which is under /tmp so that any user can reach it.
set -eu
build=$1
source=$(cd -- "$(dirname -- "$0")/../.." && pwd -P)
home=$(mktemp -d /tmp/hsarr-stranger.XXXXXX)
trap 'rm -rf "$home"' EXIT
cd "$home"

fail() { echo "FAILED: $*" && exit 1; }
skip() { echo "skipped: $*" && exit 77; }

# from_manual LANGUAGE TEXT: the block of docs/install.md that has TEXT.
from_manual() { "$source/tests/docs/block" "$source/docs/install.md" "$1" "$2"; }

# as_stranger_hiding ROCR_FILE SCRIPT
as_stranger_hiding() {
  if [ "$(id -u)" -eq 0 ]; then
    chown -hR 65534:65534 "$home"
    enter='' drop='setpriv --reuid=65534 --regid=65534 --clear-groups'
  else
    enter=--map-root-user drop="unshare --map-user=$(id -u) --map-group=$(id -g)"
  fi
  # shellcheck disable=SC2016,SC2086
  unshare --mount $enter sh -ec '
    mount -t tmpfs -o ro none "$1"
    mount -t tmpfs -o ro none "$2"
    mount --bind /dev/null "$3"
    shift 3
    exec "$@"' sh "$build" "$source" "$1" \
    $drop env -i HOME="$home" PATH="$home/.local/bin:$PATH" CXX="$CXX" CMAKE_GENERATOR=Ninja \
    ROCM_PATH="$HSA_HEADERS/.." CMAKE_TOOLCHAIN_FILE="$home/settings.cmake" sh -exc "$2"
}
as_stranger() { as_stranger_hiding "$ROCR" "$1"; }
as_stranger_with_rocr() { as_stranger_hiding /dev/null "$1"; }

# Builds of hsarr itself are unoptimised, and allow no warning.
cat >settings.cmake <<'SETTINGS'
set(CMAKE_BUILD_TYPE None CACHE STRING "")
set(HSARR_WERROR ON CACHE BOOL "")
SETTINGS

as_stranger true 2>/dev/null || skip "this system does not allow a mount namespace"
as_stranger "test -r '$HSA_HEADERS/hsa/hsa.h'" || skip "only root can read $HSA_HEADERS"
as_stranger "test \$(id -u) -ne 0 && ! test -e '$source/dev' -o -e '$build/bin' -o -s '$ROCR'" ||
  fail "the stranger is root, or can see what is hidden"

# The checkout as it is now, without any build folder.
copy_source_to() {
  mkdir "$1"
  tar -C "$source" --exclude-tag-all=CMakeCache.txt --exclude=.git --exclude=./.cache -c . | tar -C "$1" -x
}

# The loader searches lib/ and its multiarch folder, and ldconfig what /etc names.
expect_rocr_unshadowed_by() {
  if find "$1" -name 'libhsa*' -o -name 'ld.so.conf*' | grep -v '/lib/hsarr/'; then
    fail "the loader could find these"
  fi
}

# expect_recording HSARR [WITH_STANDIN]: it records a program with a kernel on real ROCr, over its own
# stand-in or another build's.
expect_recording() {
  cp "$build/fixtures/programs/hsa/hsa_scenarios" "$build/fixtures/programs/kernels/kernels.co" .
  printf '%s\n' '#!/bin/sh' "SCENARIO_KERNELS=$home/kernels.co exec $home/hsa_scenarios ramp" >app
  chmod +x app
  record="'$1' record --emulate"
  [ $# -eq 1 ] || record="'$2' -- '$1' record"
  as_stranger_with_rocr "$record -o app.hsarr -- ./app >recorded"
  [ "$(cat recorded)" = '7 262' ] || fail "the recorded program printed: $(cat recorded)"
}

# expect_replay HSARR: it gives the kernel's results back where the program cannot even start.
expect_replay() {
  as_stranger "! ./app 2>unaided; '$1' replay app.hsarr -- ./app >replayed"
  grep -q libhsa-runtime64 unaided || fail "the program found a runtime by itself"
  cmp recorded replayed
}

# expect_passes COUNT: CTest wrote the file "results".
expect_passes() {
  cat results
  [ "$(grep -c ' Passed ' results)" -eq "$1" ] && grep -q "^100% tests passed.* out of $1\$" results
}
