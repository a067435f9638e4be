#!/usr/bin/env bash
# Fetches the programs that the demo, the tests and the benchmarks run.
#
#   scripts/setup.sh demo          one database server, and Prometheus if it can be had
#   scripts/setup.sh test          every server version and every tool
#   scripts/setup.sh kubernetes    a Kubernetes control plane, to install the chart into
#
# Everything is unpacked into one cache directory, where internal/lab looks for it.
# Nothing is installed on the system, no service is started and root is not needed.
set -euo pipefail

cache=${TRUELAG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/truelag}
conda=$(command -v micromamba || command -v mamba || command -v conda || true)
PATH=$PATH:/usr/sbin
mkdir -p "$cache/done"

# once NAME COMMAND... skips a step that has finished before.
once() {
  local name=$1
  shift
  [ -e "$cache/done/$name" ] && return
  echo "setup: fetching $name" >&2
  "$@" >"$cache/setup.log" 2>&1 || {
    tail -n 20 "$cache/setup.log" >&2
    echo "setup: cannot fetch $name" >&2
    return 1
  }
  touch "$cache/done/$name"
}

conda_env() {
  local prefix=$cache/conda/$1
  shift
  [ -n "$conda" ] || { echo "install micromamba, mamba or conda: $* comes from conda-forge"; return 1; }
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

apt() {
  apt-get -o Dir::State::Lists="$cache/apt/lists" -o Dir::Cache="$cache/apt" -o Debug::NoLocking=1 \
    -o APT::Sandbox::User="$(id -un)" --no-install-recommends "$@"
}

# debs PACKAGE... unpacks the packages, and the dependencies that the system lacks.
debs() {
  mkdir -p "$cache/apt/lists/partial" "$cache/apt/archives/partial" "$cache/debian" &&
    { [ -n "${apt_is_fresh:-}" ] || apt update; } && apt_is_fresh=1 &&
    apt install --yes --download-only "$@" &&
    find "$cache/apt/archives" -name '*.deb' -print0 | xargs -0 -r -I{} dpkg-deb --extract {} "$cache/debian" &&
    rm -f "$cache"/apt/archives/*.deb
}

mysql84() { once mysql-8.4 conda_env mysql-8.4 mysql-server=8.4.2 mysql-client=8.4.2; }
mariadb() { once mariadb debs mariadb-server-core mariadb-client; }

# Debian's Alertmanager reads its templates from a fixed path, so it runs only when installed. Its amtool runs anywhere.
prometheus() {
  once prometheus debs prometheus prometheus-alertmanager &&
    once alertmanager env GOBIN="$cache/go/bin" go install github.com/prometheus/alertmanager/cmd/alertmanager@v0.28.1
}

case ${1:-} in
demo)
  if command -v mysqld mariadbd >/dev/null; then
    :
  elif [ -n "$conda" ]; then
    mysql84
  else
    mariadb
  fi
  prometheus || echo "setup: the demo will run without Prometheus and Alertmanager" >&2
  ;;
test)
  mysql84
  once mysql-5.7 conda_env mysql-5.7 mysql=5.7.20
  once mysql-8.0 conda_env mysql-8.0 mysql-server=8.0.33 mysql-client=8.0.33
  once mysql-9 conda_env mysql-9 mysql-server=9.6.0 mysql-client=9.6.0
  once tools conda_env tools golangci-lint kubernetes-helm
  mariadb
  once galera debs galera-4
  prometheus
  once peers debs prometheus-mysqld-exporter percona-toolkit sysbench libfaketime curl
  once mydumper debs mydumper
  once haproxy debs haproxy
  once chromium debs chromium
  once systemd debs systemd
  ;;
kubernetes)
  once kubernetes conda_env kubernetes kubernetes-server=1.34.3 etcd
  ;;
*)
  echo "usage: $0 demo|test|kubernetes" >&2
  exit 2
  ;;
esac
