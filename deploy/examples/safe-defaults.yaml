# Gives a new Pod the runtime's seccomp profile, unless it chose one.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: safe-defaults
spec:
  rules:
    - name: seccomp
      match:
        any:
          - resources:
              kinds: [Pod]
              operations: [CREATE]
      mutate:
        patchStrategicMerge:
          spec:
            securityContext:
              +(seccompProfile):
                type: RuntimeDefault
