- name: Deploy app.yaml
  hosts: localhost
  gather_facts: false
  vars:
    shop_namespace: default
    shop_timeout: 300
    shop_renderer: [jobledger, render, --target=apply, --order, --release=shop]
  tasks:
    - name: Render the manifests
      ansible.builtin.command:
        argv: "{{ shop_renderer }}"
        stdin: "{{ lookup('ansible.builtin.file', 'app.yaml') }}"
      register: rendered
      changed_when: false
      check_mode: false

    - name: Apply them one by one
      kubernetes.core.k8s:
        definition: "{{ rendered.stdout }}"
        namespace: "{{ shop_namespace }}"
        apply: true
        wait: true
        wait_sleep: 1
        wait_timeout: "{{ shop_timeout }}"

    # The module takes a failed Job for a finished one.
    - name: Check that each Job completed
      ansible.builtin.command:
        argv: [jobledger, wait, "{{ item }}", "--namespace={{ shop_namespace }}", "--timeout={{ shop_timeout }}s"]
      loop: "{{ rendered.stdout | from_yaml_all | select | selectattr('kind', 'eq', 'Job') | map(attribute='metadata.name') }}"
      changed_when: false

    - name: Remove the Jobs of other versions
      ansible.builtin.command:
        argv: [jobledger, prune, --yes, --filename=-, --release=shop, "--namespace={{ shop_namespace }}", --output=json]
        stdin: "{{ rendered.stdout }}"
      register: pruned
      changed_when: pruned.stdout | from_json | length > 0
