# Each keeps to the check's own namespace.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: smoke-pods}
spec:
  rules:
    - name: seccomp
      match: &pods
        any: [{resources: {kinds: [Pod], namespaces: [kanon-smoke], operations: [CREATE]}}]
      mutate:
        patchStrategicMerge:
          spec: {securityContext: {+(seccompProfile): {type: RuntimeDefault}}}
    - name: team
      match: *pods
      validate:
        failureAction: Enforce
        message: A Pod needs a team label.
        pattern: {metadata: {labels: {team: "?*"}}}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: smoke-pinned}
spec:
  validationActions: [Audit]
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kanon-smoke}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
      message: Pin the image to a version.
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: smoke-tenants}
spec:
  rules:
    - name: account
      match:
        any: [{resources: {kinds: [smoke.kanon.io/v1/Sync], namespaces: [kanon-smoke]}}]
      validate:
        failureAction: Enforce
        message: A Sync needs a ServiceAccount.
        pattern: {spec: {serviceAccountName: "?*"}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: smoke-firewall}
spec:
  rules:
    - name: open-ports
      match:
        any: [{resources: {kinds: [Service], namespaces: [kanon-smoke]}}]
      preconditions:
        all:
          - key: "{{ request.object.status.loadBalancer.ingress[0].ip || '' }}"
            operator: NotEquals
            value: ""
      generate:
        synchronize: true
        apiVersion: smoke.kanon.io/v1
        kind: FirewallRule
        name: "open-{{ request.object.metadata.name }}"
        data:
          spec: {ports: "{{ request.object.spec.ports[*].port }}"}
