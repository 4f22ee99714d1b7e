
version=$2
export DEBIAN_FRONTEND=noninteractive

# apt_install NAME URL KEY SUITE PACKAGE...
apt_install() {
  mkdir -p /etc/apt/keyrings
  download "$3" "/etc/apt/keyrings/$1.asc"
  echo "deb [signed-by=/etc/apt/keyrings/$1.asc] $2/ $4" >"/etc/apt/sources.list.d/$1.list"
  shift 4
  retry 20 apt-get update --error-on=any
  retry 5 apt-get install --yes --allow-downgrades --allow-change-held-packages \
    -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@"
}

printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
modprobe -a overlay br_netfilter
printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables \
  net.bridge.bridge-nf-call-ip6tables >/etc/sysctl.d/90-kubernetes.conf
sysctl --load=/etc/sysctl.d/90-kubernetes.conf
swapoff --all

# The file that containerd.io comes with switches Kubernetes' interface off.
settings=/etc/containerd/config.toml
if [ ! -e $settings ] || grep -q '^disabled_plugins.*"cri"' $settings; then
  mkdir -p /etc/containerd
  cat >$settings <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
END
fi
if ! command -v containerd >/dev/null; then
  # shellcheck source=/dev/null
  . /etc/os-release
  # Debian's own containerd is 1.x, which Kubernetes is leaving behind.
  docker=https://download.docker.com/linux/$ID
  apt_install docker "$docker" "$docker/gpg" "$VERSION_CODENAME stable" containerd.io
fi
if [ "$(kubeadm version --output short 2>/dev/null)" != "v$version" ]; then
  # All repositories have one key, but only those that are maintained get its new expiry date. That
  # of the very latest release may not be there yet.
  download https://dl.k8s.io/release/stable.txt /etc/karpenter/stable
  maintained=$(awk -F. '{ print "v1." $2 - 1 }' /etc/karpenter/stable)
  packages=https://pkgs.k8s.io/core:/stable:
  apt_install kubernetes "$packages/v${version%.*}/deb" "$packages/$maintained/deb/Release.key" / \
    conntrack "kubelet=$version-*" "kubeadm=$version-*"
  apt-mark hold kubelet kubeadm
fi

[ -z "$address" ] || echo "KUBELET_EXTRA_ARGS=--node-ip=$address" >/etc/default/kubelet
systemctl enable containerd kubelet
systemctl restart containerd
kubeadm join --config /etc/karpenter/kubeadm.yaml
rm /etc/karpenter/kubeadm.yaml
