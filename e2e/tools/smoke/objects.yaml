# What jobs.txt creates, picked by label.
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: kanon-smoke, labels: {case: pod, team: shop}}
spec:
  # No node may have it, so nothing is pulled.
  nodeSelector: {smoke.kanon.io/absent: "true"}
  containers: [{name: app, image: "registry.invalid/app:latest"}]
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: kanon-smoke, labels: {case: service}}
spec:
  type: LoadBalancer
  # No cloud makes a load balancer of this class.
  loadBalancerClass: smoke.kanon.io/none
  allocateLoadBalancerNodePorts: false
  ports: [{name: web, port: 443}]
---
apiVersion: smoke.kanon.io/v1
kind: FirewallRule
metadata: {name: expiring, labels: {case: ttl, cleanup.kyverno.io/ttl: 5s}}
---
apiVersion: smoke.kanon.io/v1
kind: Sync
metadata: {name: good, namespace: kanon-smoke, labels: {case: good-sync}}
spec: {serviceAccountName: tenant}
---
apiVersion: smoke.kanon.io/v1
kind: Sync
metadata: {name: bad, namespace: kanon-smoke, labels: {case: bad-sync}}
spec: {}
