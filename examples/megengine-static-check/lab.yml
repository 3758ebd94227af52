version: 1
devices:
  kirin: {kind: ssh, host: kirin.example.com, port: 2200, user: ci, key: ~/.ssh/lab}
