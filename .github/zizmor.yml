rules:
  unpinned-uses:
    config:
      policies:
        org/mlbench-action: ref-pin # the docs name our own moving tag
        "*": hash-pin
