apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: pods}
spec:
  webhookConfiguration: {failurePolicy: Ignore}
  rules:
    - name: team
      match: {any: [resources: {kinds: [Pod]}]}
      validate:
        failureAction: Enforce
        message: Name a team
        pattern: {metadata: {labels: {team: "?*"}}}
    - name: hostname
      match: {any: [resources: {kinds: [Pod]}]}
      validate:
        failureAction: Enforce
        message: Leave the host's name alone
        deny:
          conditions:
            any: [{key: "{{ request.object.spec.hostname || '' }}", operator: Equals, value: admin}]
    - name: registry
      match: {any: [resources: {kinds: [Pod]}]}
      validate:
        failureAction: Enforce
        message: Use our registry
        foreach:
          - list: request.object.spec.[containers, initContainers, ephemeralContainers][]
            pattern: {image: "registry.example/*"}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: baseline}
spec:
  webhookConfiguration: {failurePolicy: Ignore}
  rules:
    - name: baseline
      match: {any: [resources: {kinds: [Pod]}]}
      validate:
        failureAction: Enforce
        podSecurity: {level: baseline, version: latest}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: no-terminal}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  variables:
    - {name: all, expression: "object.spec.containers + object.spec.?ephemeralContainers.orValue([])"}
  validations:
    - {expression: "variables.all.all(c, !c.?tty.orValue(false))", message: No terminals}
---
# It writes nothing that the rules above read, so they keep their twins.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: defaults}
spec:
  webhookConfiguration: {failurePolicy: Ignore}
  rules:
    - name: defaults
      match: {any: [resources: {kinds: [Pod], operations: [CREATE]}]}
      mutate:
        patchStrategicMerge:
          metadata: {labels: {+(tier): standard}}
          spec: {containers: [{(name): "*", +(workingDir): /app}]}
