# A queue for each user, so that whoever holds the least goes next.
partitions:
  - name: default
    placementrules:
      - {name: user, create: true}
    queues:
      - name: root
        submitacl: "*"
        properties: {allotter.sort.ties: turns}  # Also when each job needs the whole machine.
        childtemplate:
          properties: {priority.policy: fence}  # A priority orders only that user's own jobs.
