- hosts: all
  gather_facts: false
  tasks:
    - name: Greet
      ansible.builtin.command: echo hello from {{ inventory_hostname }}
      changed_when: false
    - name: Mark services
      ansible.builtin.copy: {content: managed, dest: "/tmp/{{ item }}"}
      loop: "{{ services }}"
