#!/bin/sh
# Joins this server to its cluster. The first argument is the private network's id, or "none".
set -eu

# For proxies, and for the variables of a distribution's installer.
if [ -f /etc/karpenter/join.env ]; then
  set -a
  # shellcheck source=/dev/null
  . /etc/karpenter/join.env
  set +a
fi

# retry TIMES COMMAND...
retry() {
  tries=$1
  shift
  until "$@"; do
    tries=$((tries - 1))
    [ "$tries" -gt 0 ] || { echo "karpenter: gave up on $1" >&2; return 1; }
    sleep 3
  done
}

download() {
  retry 20 curl --fail --silent --show-error --location --max-time 120 --output "$2" "$1"
}

# The interface can come up late, and its name varies.
find_address() {
  address=$(curl --fail --silent --noproxy '*' --max-time 5 \
    http://169.254.169.254/hetzner/v1/metadata/private-networks |
    awk -v wanted="$1" '
      /^- / { ip = ""; id = ""; sub(/^- /, "") }
      $1 == "ip:" { ip = $2 }
      $1 == "network_id:" { id = $2 }
      ip != "" && id == wanted { print ip; exit }')
  [ -n "$address" ] || return 1
  interface=$(ip -o -4 address show to "$address" | awk '{ print $2; exit }')
  [ -n "$interface" ]
}

address=
[ "$1" = none ] || retry 100 find_address "$1"
