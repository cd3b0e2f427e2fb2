# Both hosts are the pod itself, so that the example needs no machines.
all:
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_remote_tmp: /tmp/ansible
  hosts:
    web-1: {services: [nginx]}
    db-1: {services: [postgres, pgbouncer]}
