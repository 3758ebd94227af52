version: 1
name: vision
vars: {word: fine}
stages:
  infer:
    matrix: {device: [phone1, openssh]}
    device: ${{ matrix.device }}
    run: echo all is ${{ vars.word }} | tee out:0
    pull: ["out:0"]
    checks:
      - log: {contains: is fine}
  host:
    tags: [host]
    run: env -0 | tee env.txt >/dev/null
    pull: [env.txt]
