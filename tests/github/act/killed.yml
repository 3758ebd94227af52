version: 1
stages:
  first: {run: "true"}
  dies:
    needs: first
    # Stands for the kernel's OOM killer, once the check is in progress.
    run: |
      until [ -e "$RECORDS/killed-has-begun" ]; do sleep 0.05; done
      kill -KILL $PPID
