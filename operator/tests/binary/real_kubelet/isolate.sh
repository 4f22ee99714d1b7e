#!/bin/sh
# Makes fresh network, mount and process namespaces look like a new server, and runs "$@" there.
set -eu
ip link set lo up
ip address add 10.0.0.5/32 dev lo
for folder in /run /var/lib /var/log; do
  mount -t tmpfs none "$folder"
done
cp -a /etc /run/etc
mount --bind /run/etc /etc
mkdir -p /etc/modules-load.d /etc/sysctl.d /etc/default /etc/containerd /etc/cni/net.d /run/stubs

# The kubelet insists on these, and must not write the machine's own.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

cat >/etc/containerd/config.toml <<'END'
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
END
echo '{"cniVersion": "0.3.1", "name": "lo", "plugins": [{"type": "loopback"}]}' >/etc/cni/net.d/lo.conflist

# Stands in for the metadata service, for systemd, and for whatever would change the machine.
cat >/run/stubs/stub <<'END'
#!/bin/sh
case "${0##*/} $*" in
  curl*private-networks) printf -- '- ip: 10.0.0.5\n  network_id: 1\n' ;;
  curl* | apt-*) exit 1 ;;
  "systemctl restart containerd")
    setsid containerd >/var/log/containerd.log 2>&1 &
    until [ -S /run/containerd/containerd.sock ]; do kill -0 $! || exit 1; sleep 0.1; done ;;
  "systemctl restart kubelet" | "systemctl start kubelet")
    . /var/lib/kubelet/kubeadm-flags.env
    setsid kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
      --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $(cut -d= -f2- /etc/default/kubelet) \
      >/var/log/kubelet.log 2>&1 & ;;
esac
END
chmod +x /run/stubs/stub
for name in curl apt-get apt-mark systemctl modprobe sysctl swapoff; do
  ln -s stub "/run/stubs/$name"
done
PATH=/run/stubs:$JOIN_TOOLS/bin:$PATH
"$@"
