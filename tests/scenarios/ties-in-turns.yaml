description: Queues that each want the whole node take turns, although one has far more pending.
config: {partitions: [{name: default, queues: [{name: root, submitacl: "*", properties: {allotter.sort.ties: turns}, queues: [{name: a}, {name: b}]}]}]}
steps:
  - add_node: {id: n1, capacity: {gpu: 1}}
  - submit_app: {id: A, queue: root.a}
  - submit_app: {id: B, queue: root.b}
  - add_task: {app: A, id: a, count: 9, resources: {gpu: 1}}
  - expect: {tasks: {A/a-0: {status: running}}}
  - add_task: {app: B, id: b, count: 2, resources: {gpu: 1}}
  - finish_task: {app: A, id: a-0}
  - expect: {tasks: {B/b-0: {status: running}}}
  - finish_task: {app: B, id: b-0}
  - expect: {tasks: {A/a-1: {status: running}}}
  - finish_task: {app: A, id: a-1}
  - expect: {tasks: {B/b-1: {status: running}}, refused: []}
