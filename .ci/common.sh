# shellcheck shell=bash
# What the scripts here share. Sourcing it moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

crates=(sync-queue timed-queue scheduler pool adaptor fiber)
# shellcheck disable=SC2034
libraries=("${crates[@]/#/--package=shiftwork-}")

step() {
    printf '\n== %s\n' "$*"
    "$@"
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

# Installs those of these Debian packages that are missing.
apt_install() {
    command -v apt-get >/dev/null || fail "needs Debian's or Ubuntu's packages: $*"
    if ! dpkg --status "$@" >/dev/null 2>&1; then
        local as_root=(env DEBIAN_FRONTEND=noninteractive)
        ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
        "${as_root[@]}" apt-get update
        "${as_root[@]}" apt-get install --yes --no-install-recommends "$@"
    fi
}

# Puts Rust VERSION first on the path, from rustup or else from conda-forge.
use_rust() {
    local version=$1 rustc
    if RUSTUP_AUTO_INSTALL=0 rustup which --toolchain "$version" rustc >/dev/null 2>&1 ||
        rustup toolchain install --no-self-update --profile minimal "$version"; then
        rustc=$(rustup which --toolchain "$version" rustc)
        PATH=$(dirname "$rustc"):$PATH
    else
        use_conda_rust "$version"
    fi
    [[ $(rustc --version) == "rustc $version "* ]] || fail "cannot get Rust $version"
}

# Lets cargo build for these targets. Where rustup cannot add them, cargo builds their standard
# library from conda-forge's source, since conda-forge lacks many targets for any one version.
use_targets() {
    if ! rustup target add "$@"; then
        use_conda_rust "$(rustc --version | cut -d' ' -f2)"
        export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std
    fi
}

use_conda_rust() {
    local version=$1 prefix=$PWD/target/toolchains/$1
    if [[ ! -x $prefix/bin/cargo ]]; then
        command -v micromamba >/dev/null || fail "rustup failed, and there is no micromamba to try"
        # Without its dependencies, which include a C compiler.
        micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
            --no-deps {rust,rust-src,"rust-std-$(rustc --print host-tuple)"}"=$version"
    fi
    PATH=$prefix/bin:$PATH
}
