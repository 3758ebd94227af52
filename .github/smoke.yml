# What our workflow runs to show that the image and the action start, check and report.
version: 1
name: smoke
stages:
  hello:
    run: echo hello | tee hello.txt
    pull: [hello.txt]
    checks:
      - log: {contains: hello}
