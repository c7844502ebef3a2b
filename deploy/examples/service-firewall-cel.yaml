# The job of service-firewall.yaml, as a GeneratingPolicy.
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata:
  name: service-firewall-cel
spec:
  evaluation:
    synchronize:
      enabled: true
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [services]
  variables:
    - name: addresses
      expression: object.?status.loadBalancer.ingress.orValue([]).filter(i, has(i.ip)).map(i, i.ip)
  matchConditions:
    - name: has-an-address
      expression: object.spec.type == 'LoadBalancer' && size(variables.addresses) > 0
  generate:
    - template:
        interpolate: cel
        value: |
          apiVersion: crd.projectcalico.org/v1
          kind: GlobalNetworkPolicy
          metadata:
            name: open-(( object.metadata.namespace ))-(( object.metadata.name ))
          spec:
            order: 100
            ingress:
              - action: Allow
                protocol: TCP
                destination:
                  nets: (( variables.addresses ))
                  ports: (( object.spec.ports.map(p, p.port) ))
