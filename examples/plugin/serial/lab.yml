version: 1
devices:
  mcu: {kind: serial, port: /tmp/simulated-board, model: SimBoard}
