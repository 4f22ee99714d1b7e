
version=$2
distribution=$3
config=/etc/rancher/$distribution/config.yaml

# What extraConfig has set stays.
set_default() {
  grep -q "^$1:" "$config" || echo "$1: \"$2\"" >>"$config"
}

if [ -n "$address" ]; then
  set_default node-ip "$address"
  [ "$distribution" != k3s ] || set_default flannel-iface "$interface"
fi

installer=/etc/karpenter/install.sh
download "https://get.$distribution.io" "$installer"
if [ "$distribution" = k3s ]; then
  retry 5 env INSTALL_K3S_VERSION="$version" sh "$installer" agent
else
  retry 5 env INSTALL_RKE2_VERSION="$version" INSTALL_RKE2_TYPE=agent sh "$installer"
  systemctl enable --now rke2-agent
fi
