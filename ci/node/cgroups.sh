# shellcheck shell=bash
# Each cluster gets a cgroup of its own in every hierarchy, and sees that as the root. Pods' limits are
# then enforced, yet the kubelet and runc can reach neither the machine's cgroups nor another cluster's.

# Prints "MOUNTPOINT TYPE CONTROLLERS" for each hierarchy.
hierarchies() {
  local point type options
  while read -r _ point type options _; do
    [[ $type == cgroup* && $point == /sys/fs/cgroup* ]] || continue
    options=$(tr , '\n' <<<"$options" | grep -vE '^(r[ow]|no(suid|dev|exec)|.*atime|xattr|clone_children|release_agent=.*)$' | paste -sd,) || true
    echo "$point $type $options"
  done </proc/mounts
}

# join_cgroups NAME LIST: moves this shell into new cgroups, noting each in the file LIST first.
join_cgroups() {
  local point type controllers parent group
  while read -r point type controllers; do
    # Under version 1 it goes below the caller's cgroup, so the caller's limits still hold. Version 2
    # gives no controllers to the children of a cgroup that has processes, so there it goes at the top.
    parent=$point
    [[ $type == cgroup2 ]] || parent+=$(sed -n "s/^[0-9]*:$controllers://p" /proc/self/cgroup)
    [[ -d $parent ]] || parent=$point # a container may have its own cgroup mounted as the top
    group=${parent%/}/$1
    echo "$group" >>"$2"
    mkdir -p "$group"
    if [[ $type == cgroup && -e $group/cpuset.cpus ]]; then # a new cpuset has no CPU to run on
      cat "$parent/cpuset.cpus" >"$group/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$group/cpuset.mems"
    fi
    echo 0 >"$group/cgroup.procs"
  done < <(hierarchies)
}

# In a new cgroup namespace, replaces the machine's hierarchies with the view from inside it.
remount_cgroups() {
  local list point type controllers controller
  list=$(hierarchies)
  umount --recursive /sys/fs/cgroup
  if [[ $list == "/sys/fs/cgroup cgroup2"* ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/node
    echo 0 >/sys/fs/cgroup/node/cgroup.procs
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r point type controllers; do
    mkdir "$point"
    [[ $type == cgroup ]] || controllers=
    mount -t "$type" -o "rw,$controllers" "$type" "$point"
    for controller in ${controllers//,/ }; do # cpu -> cpu,cpuacct
      [[ -e /sys/fs/cgroup/${controller#name=} ]] || ln -s "$point" "/sys/fs/cgroup/$controller"
    done
  done <<<"$list"
}

# remove_cgroups LIST: the kernel may take a moment to notice that they are empty.
remove_cgroups() {
  [[ -e $1 ]] || return 0
  local group deadline=$((SECONDS + 30))
  while read -r group; do
    while [[ -d $group ]] && ! find "$group" -depth -type d -delete 2>/dev/null; do
      ((SECONDS < deadline)) || return 1
      sleep 0.1
    done
  done <"$1"
}
