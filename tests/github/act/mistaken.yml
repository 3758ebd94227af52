version: 1
stages:
  infer:
    run: "true"
    timout: 5m
