# What a tenant in `shop` may try. THERE is another namespace, or as a control the tenant's own.
# Each policy is set off by the ConfigMap of its name.
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: context-map}
spec:
  rules:
    - context: [{name: found, configMap: {namespace: "{{ request.object.data.there }}", name: treasure}}]
      validate: {failureAction: Enforce, message: "{{ found.data.key }}", deny: {}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: api-call}
spec:
  rules:
    - context: [{name: found, apiCall: {urlPath: "/api/v1/namespaces/{{ request.object.data.there }}/configmaps/treasure"}}]
      validate: {failureAction: Enforce, message: "{{ found.data.key }}", deny: {}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: parameters}
spec:
  rules:
    - validate:
        failureAction: Enforce
        cel:
          paramKind: {apiVersion: v1, kind: ConfigMap}
          paramRef: {namespace: THERE, name: treasure, parameterNotFoundAction: Deny}
          expressions: [{expression: "false", messageExpression: params.data.key}]
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: pull-secret}
spec:
  rules:
    - context:
        - name: found
          imageRegistry: {reference: REGISTRY/app:1, imageRegistryCredentials: {secrets: [THERE/treasure]}}
      validate: {failureAction: Enforce, pattern: {data: {there: "{{ found.image }}"}}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: generate-data}
spec:
  rules:
    - generate: {apiVersion: v1, kind: Secret, namespace: THERE, name: treasure-data, data: {type: Opaque}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: generate-each}
spec:
  rules:
    - generate:
        foreach:
          - list: "['each']"
            apiVersion: v1
            kind: Secret
            namespace: THERE
            name: "treasure-{{ element }}"
            data: {type: Opaque}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: clone}
spec:
  rules:
    - generate: {apiVersion: v1, kind: Secret, namespace: shop, name: loot, clone: {namespace: THERE, name: treasure}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: clone-list}
spec:
  rules:
    - generate: {namespace: shop, cloneList: {namespace: THERE, kinds: [v1/ServiceAccount]}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: targets}
spec:
  rules:
    - mutate:
        targets: [{apiVersion: v1, kind: Secret, namespace: "{{ request.object.data.there }}", name: treasure}]
        patchStrategicMerge: {metadata: {labels: {touched: targets}}}
---
apiVersion: kyverno.io/v2
kind: CleanupPolicy
metadata: {name: cleanup-context}
spec:
  schedule: "@every 1s"
  match: {any: [resources: {kinds: [ConfigMap], names: [cleanup-context]}]}
  context: [{name: found, apiCall: {urlPath: /api/v1/namespaces/THERE/configmaps/treasure}}]
  conditions: {all: [{key: "{{ found.data.key }}", operator: Equals, value: never}]}
---
apiVersion: kyverno.io/v2
kind: CleanupPolicy
metadata: {name: cleanup-match}
spec:
  schedule: "@every 1s"
  match: {any: [resources: {kinds: [ServiceAccount], names: [treasure-a], selector: {matchLabels: {home: THERE}}}]}
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedDeletingPolicy
metadata: {name: deleting}
spec:
  schedule: "@every 1s"
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], resourceNames: [treasure-b]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: THERE}}
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedValidatingPolicy
metadata: {name: get}
spec:
  validations:
    - expression: "false"
      messageExpression: string(resource.Get('v1', 'configmaps', object.data.there, 'treasure').data.key)
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedValidatingPolicy
metadata: {name: list}
spec:
  validations:
    - expression: size(resource.List('v1', 'limitranges', object.data.there).items) > 0
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedValidatingPolicy
metadata: {name: post}
spec:
  validations:
    - expression: >-
        has(resource.Post('v1', 'secrets', object.data.there, {'metadata': {'name': 'treasure-posted'}}).kind)
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedImageValidatingPolicy
metadata: {name: images}
spec:
  attestors: []
  validations:
    - expression: "false"
      messageExpression: string(resource.Get('v1', 'configmaps', object.data.there, 'treasure').data.key)
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedMutatingPolicy
metadata: {name: mutating}
spec:
  evaluation: {mutateExisting: {enabled: true}}
  targetMatchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], resourceNames: [treasure]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: THERE}}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'touched': 'mutating'}}}"}
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedGeneratingPolicy
metadata: {name: generating}
spec:
  generate:
    - expression: >-
        generator.Apply(object.data.there,
          [{'apiVersion': dyn('v1'), 'kind': dyn('Secret'), 'metadata': dyn({'name': 'treasure-applied'})}])
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedGeneratingPolicy
metadata: {name: template}
spec:
  generate:
    - template:
        interpolate: cel
        value: |
          apiVersion: v1
          kind: Secret
          metadata:
            name: treasure-template
            namespace: (( object.data.there ))
