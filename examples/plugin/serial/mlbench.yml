version: 1
name: serial
stages:
  invert:
    device: mcu
    push: [input.txt]
    run: invert input.txt output.bin  # a command of the firmware, not of a shell
    pull: [output.bin]
    checks:
      - log: {contains: inverted 6 bytes}
