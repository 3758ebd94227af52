# Put your own serials, address and user here.
version: 1
devices:
  phone1: {kind: adb, serial: "0123456789ABCDEF"}
  phone2: {kind: adb, serial: "FEDCBA9876543210"}
  board: {kind: ssh, host: board.local, user: ci}
