description: While one holder yields, a lower priority does not take the quota of another that can start.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues: [{name: a}, {name: b, resources: {max: {vcore: 4}}}, {name: c}]
steps:
  - add_node: {id: n1, capacity: {vcore: 4}}
  - add_node: {id: n2, capacity: {vcore: 4}}
  - add_node: {id: s1, capacity: {vcore: 3}}
  - add_node: {id: s2, capacity: {vcore: 3}}
  - submit_app: {id: a, queue: root.a}
  - submit_app: {id: b, queue: root.b}
  - submit_app: {id: c, queue: root.c}
  - add_task: {app: c, id: t, count: 2, resources: {vcore: 4}}
  - settle: {}
  - add_task: {app: a, id: low, resources: {vcore: 4}}
  - add_task: {app: a, id: never-fits, resources: {vcore: 99}, priority: 10}
  - add_task: {app: b, id: high, resources: {vcore: 4}, priority: 5}
  - advance: 3s
  - add_task: {app: b, id: mid, resources: {vcore: 4}, priority: 3}
  - finish_task: {app: c, id: t-0}
  - finish_task: {app: c, id: t-1}
  - expect: {tasks: {a/low: {status: running}, b/high: {status: running}, b/mid: {status: pending}}}
