namespace: jobledger
name: playbooks
version: 0.1.0
description: A callback that reports each host and task of a playbook.
license: [Apache-2.0]
# Ansible insists on these two.
authors: []
readme: ""
