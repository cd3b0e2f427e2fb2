all:
  vars:
    ansible_connection: local
    hush: planted-in-a-variable
  hosts:
    fine:
      kubernetes.io/hostname: node-1
    broken:
    rescued:
      kubernetes_io_hostname: saved
    # Ansible takes a host on which it cannot make a folder for unreachable.
    gone:
      ansible_remote_tmp: /dev/null/tmp
      ansible_pipelining: false
