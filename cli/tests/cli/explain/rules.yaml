apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: shop
spec:
  background: false
  rules:
    - name: registry
      match:
        any:
          - resources: {kinds: [Pod]}
      exclude:
        any:
          - resources: {namespaces: [lab]}
      validate:
        failureAction: Enforce
        message: Use our registry.
        pattern:
          spec:
            =(containers):
              - image: registry.example/*
    - name: ports
      match:
        any:
          - resources: {kinds: [Pod]}
      context:
        - name: lowest
          variable: {value: 1024}
      preconditions:
        all:
          - key: "{{ request.namespace }}"
            operator: NotEquals
            value: lab
      validate:
        foreach:
          - list: request.object.spec.containers[].ports[]
            deny:
              conditions:
                any:
                  - key: "{{ element.containerPort }}"
                    operator: LessThan
                    value: "{{ lowest }}"
    - name: baseline
      match:
        any:
          - resources: {kinds: [Pod]}
      validate:
        podSecurity: {level: baseline}
    - name: owner
      match:
        any:
          - resources: {kinds: [ConfigMap], operations: [UPDATE]}
            subjects: [{kind: Group, name: tenants}]
      validate:
        message: The owner cannot change.
        deny:
          conditions:
            - key: "{{ request.object.data.owner }}"
              operator: NotEquals
              value: "{{ request.oldObject.data.owner }}"
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: lab, namespace: kyverno}
spec:
  exceptions:
    - {policyName: shop, ruleNames: ["*baseline"]}
  match:
    any:
      - resources: {namespaces: [lab]}
