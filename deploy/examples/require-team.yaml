# Denies Pods, and the controllers of Pods, that do not say whose they are.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: require-team
spec:
  rules:
    - name: team-label
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: Every Pod needs a team label.
        pattern:
          metadata:
            labels:
              team: "?*"
