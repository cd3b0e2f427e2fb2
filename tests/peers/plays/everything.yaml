- hosts: fine
  gather_facts: false
  tasks:
    - name: Say
      raw: echo out; echo err >&2
      notify: Restart
    - name: Say
      raw: echo password=planted-in-output
      changed_when: false
    - name: Shrug
      fail: {msg: {code: 7, token: planted-in-a-message}}
      ignore_errors: true
    - name: Pass
      raw: "true"
      when: false
    - name: Loop
      assert: {that: item.name != 'b', quiet: true}
      when: item.name != 'c'
      loop: [{name: a, key: planted-in-an-item}, {name: b}, {name: c}]
      loop_control: {label: "{{ item.name }}"}
      ignore_errors: true
    - name: Use {{ hush }}
      raw: echo {{ hush }}
      no_log: "{{ hush is defined }}"
      vars: {cr_status_vars: [stdout]}
    - name: Skip {{ hush }}
      raw: "true"
      no_log: true
      when: false
    - name: Loop on {{ hush }}
      fail: {msg: "{{ item }}"}
      loop: ["{{ hush }}"]
      no_log: true
      ignore_errors: true
    - name: Quiet
      debug: {msg: unheard}
    - name: Quiet by its full name
      ansible.builtin.set_fact: {a: 1}
    - name: Quiet as a local action
      local_action: raw true
      changed_when: false
    - block:
        - name: Heard on {{ inventory_hostname }}
          debug: {msg: heard}
      vars: {set_cr_status: true}
    - name: Facts
      set_fact: {kernel: {release: "6.1", password: planted-in-a-fact}, other: 1}
      vars: {cr_status_vars: [kernel, absent]}
  handlers:
    - name: Restart
      raw: "true"

- hosts: rescued,broken
  gather_facts: false
  tasks:
    - block:
        - name: Try
          fail: {msg: first}
      rescue:
        - name: Recover
          assert: {that: inventory_hostname == 'rescued', fail_msg: second}
      always:
        - block:
            - name: Tidy
              fail: {msg: third}
              when: inventory_hostname == 'broken'
          rescue:
            - debug: {msg: never mind}

- hosts: gone
  gather_facts: false
  tasks:
    - name: Knock
      ping:
      ignore_unreachable: true
    - name: Enter
      ping:
