# shellcheck shell=bash
# Makes fresh namespaces look like a machine of the kubelet's own. Nothing here shows outside them.

# isolate_files STATE: the state folder appears as /run/cluster, so the configuration needs no templating.
isolate_files() {
  mount -t proc proc /proc
  # In memory, because containerd and etcd sync to disk at every step, and so that nothing is left over.
  mount -t tmpfs -o mode=755 tmpfs /run
  mkdir -p /run/cluster /run/overlay/{upper,work}
  mount --bind "$1" /run/cluster
  mount -t tmpfs tmpfs /var/log
  # The kubelet and CNI have paths under /var/lib built in. An overlay takes their writes without
  # hiding the rest, where a CI agent's home may be.
  mount -t overlay -o lowerdir=/var/lib,upperdir=/run/overlay/upper,workdir=/run/overlay/work overlay /var/lib
  mkdir -p /var/lib/{kubelet,cni} "$1"
  mount -t tmpfs tmpfs /var/lib/kubelet
  mount -t tmpfs tmpfs /var/lib/cni
  mount --bind /run/cluster "$1"
  ln -s "$JOBLEDGER_CACHE/debian/root/usr/lib/cni" /run/cni-plugins
  mount --make-rshared /
}

# The kubelet overwrites these machine-wide settings unless they already have the values it likes.
# It gets plain files with those values instead.
shield_kernel_settings() {
  local setting value
  while read -r setting value; do
    [[ -e /proc/sys/$setting ]] || continue
    install -D /dev/null "/run/sysctl/$setting"
    echo "$value" >"/run/sysctl/$setting"
    mount --bind "/run/sysctl/$setting" "/proc/sys/$setting"
  done <<END
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
END
}

isolate_network() {
  busybox hostname node
  # The bridge has a fixed MAC address because it would otherwise borrow one from its pods, and change
  # it as they go. With no kube-proxy, the node itself holds the `kubernetes` Service's address.
  ip -batch - <<END
link set lo up
address add 10.96.0.1/32 dev lo
link add pods address 02:00:0a:f4:00:01 type bridge
address add 10.244.0.1/22 dev pods
link set pods up
END
}
