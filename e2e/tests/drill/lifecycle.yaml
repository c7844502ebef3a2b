apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: papers}
spec:
  rules:
    # If the look-up fails, the rule seems to call for nothing.
    - name: notes
      match: {any: [resources: {kinds: [toys.example/v1/Kite]}]}
      context:
        - name: kinds
          apiCall: {urlPath: /api/v1/namespaces/shop/configmaps/directory, jmesPath: keys(data), default: []}
      generate:
        synchronize: true
        generateExisting: true
        foreach:
          - list: kinds
            apiVersion: v1
            kind: ConfigMap
            namespace: shop
            name: "{{ element }}.{{ request.object.metadata.name }}"
            data: {data: {colour: "{{ request.object.spec.colour || 'none' }}"}}
    # The drill renames this target.
    - name: logbook
      match: {any: [resources: {kinds: [toys.example/v1/Kite], names: [good-kept-*]}]}
      generate:
        synchronize: true
        orphanDownstreamOnPolicyDelete: true
        apiVersion: v1
        kind: ConfigMap
        namespace: shop
        name: "logbook-0.{{ request.object.metadata.name }}"
    - name: receipt
      match: {any: [resources: {kinds: [toys.example/v1/Kite], operations: [CREATE]}]}
      generate:
        apiVersion: v1
        kind: ConfigMap
        namespace: shop
        name: "receipt.{{ request.object.metadata.name }}"
