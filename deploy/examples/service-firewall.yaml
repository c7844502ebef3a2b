# Opens the firewall for each LoadBalancer Service once it has an address. The rule is
# cluster-scoped, follows the Service, and goes when the Service does. The background controller
# needs a ClusterRole for the kind: see docs/generated-objects.md.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: service-firewall
spec:
  rules:
    - name: open-ports
      match:
        any:
          - resources:
              kinds: [Service]
      preconditions:
        all:
          - key: "{{ request.object.spec.type }}"
            operator: Equals
            value: LoadBalancer
          - key: "{{ request.object.status.loadBalancer.ingress[0].ip || '' }}"
            operator: NotEquals
            value: ""
      generate:
        synchronize: true
        apiVersion: crd.projectcalico.org/v1
        kind: GlobalNetworkPolicy
        name: "open-{{ request.object.metadata.namespace }}-{{ request.object.metadata.name }}"
        data:
          spec:
            order: 100
            ingress:
              - action: Allow
                protocol: TCP
                destination:
                  nets: "{{ request.object.status.loadBalancer.ingress[*].ip }}"
                  ports: "{{ request.object.spec.ports[*].port }}"
