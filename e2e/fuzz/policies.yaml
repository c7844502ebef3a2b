# What the `review` target judges by, and where the `policy` target starts.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: validate}
spec:
  rules:
    - name: standard
      match: {any: [resources: {kinds: [Pod]}]}
      validate:
        podSecurity: {level: restricted, version: latest, exclude: [{controlName: Capabilities, images: ["b*"]}]}
    - name: pattern
      match: {any: [resources: {kinds: [Pod], selector: {matchLabels: {app: "w*"}}}]}
      exclude: {any: [subjects: [{kind: Group, name: admins}]]}
      validate:
        message: "{{ request.object.metadata.name }} by {{ request.userInfo.username }}"
        anyPattern:
          - spec: {=(volumes): [{X(hostPath): "null"}], containers: [{(name): "a | b", resources: {limits: {memory: 1Mi-2Gi}}}]}
          - spec: {^(containers): [{image: "!*:latest"}], replicas: ">=2"}
    - name: each
      match: {any: [resources: {kinds: [Pod]}]}
      context: [{name: old, variable: {jmesPath: request.oldObject.spec.replicas, default: 0}}]
      validate:
        foreach:
          - list: request.object.spec.containers
            deny:
              conditions:
                any:
                  - {key: "{{ element.resources.limits.memory || '0' }}", operator: GreaterThan, value: 2Gi}
                  - {key: "{{ images.containers.*.registry }}", operator: AnyNotIn, value: ["reg.*", "{{ old }}"]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: mutate}
spec:
  rules:
    - name: merge
      match: {any: [resources: {kinds: [Pod]}]}
      mutate:
        patchStrategicMerge:
          metadata: {labels: {+(owner): "{{ request.namespace }}"}}
          spec: {containers: [{(name): "?*", <(image): "reg*", env: [{name: A, value: b}]}]}
    - name: patch
      match: {any: [resources: {kinds: [Pod]}]}
      mutate:
        foreach:
          - list: request.object.spec.containers
            patchesJson6902: '[{"op": "add", "path": "/spec/containers/{{ elementIndex }}/tty", "value": true}]'
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: cel}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]
  variables: [{name: all, expression: "object.spec.containers + object.spec.?initContainers.orValue([])"}]
  validations:
    - expression: variables.all.all(c, quantity(c.resources.limits.memory).isLessThan(quantity('2Gi')))
      messageExpression: "'too much for %s'.format([object.metadata.name])"
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: apply}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, stdin: true})}}"
