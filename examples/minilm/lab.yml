# Put your own serial, address and user here.
version: 1
devices:
  phone: {kind: adb, serial: "0123456789ABCDEF"}
  board: {kind: ssh, host: board.local, user: ci}
