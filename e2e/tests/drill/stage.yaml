# Every Kite must have a string, and gets a cluster-scoped Permit that goes with it.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: kites}
spec:
  rules:
    - name: string
      match: {any: [resources: {kinds: [toys.example/v1/Kite], operations: [CREATE, UPDATE]}]}
      validate:
        failureAction: Enforce
        message: A Kite needs a string.
        pattern: {spec: {string: true}}
    - name: permit
      match: {any: [resources: {kinds: [toys.example/v1/Kite]}]}
      generate:
        synchronize: true
        apiVersion: toys.example/v1
        kind: Permit
        name: "{{ request.object.metadata.name }}"
        data: {spec: {height: 100}}
