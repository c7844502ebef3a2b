apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: defaults
spec:
  rules:
    - name: tier
      match: {any: [resources: {kinds: [Pod], names: [web]}]}
      mutate:
        patchStrategicMerge: {metadata: {labels: {tier: gold}}}
    - name: tier-is-known
      match: {any: [resources: {kinds: [Pod], names: [web]}]}
      validate:
        pattern: {metadata: {labels: {tier: free | paid}}}
    - name: settings
      match: {any: [resources: {kinds: [Pod], names: [web]}]}
      generate:
        apiVersion: v1
        kind: ConfigMap
        name: "{{ request.object.metadata.name }}"
        namespace: shop
        data: {data: {tier: "{{ request.object.metadata.labels.tier }}"}}
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: priority
spec:
  matchConstraints:
    objectSelector: {matchLabels: {tier: gold}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{priorityClassName: 'high'}}"
