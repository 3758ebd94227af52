version: 1
devices:
  atlas-arm:
    kind: ssh
    host: atlas-arm.example.com
    user: ci
    labels: [ascend, arm]
    slots:                            # one case on each card
      - env: {DEVICE_ID: 0}
      - env: {DEVICE_ID: 1}
  atlas-x86:
    kind: ssh
    host: atlas-x86.example.com
    user: ci
    labels: [ascend, x86]
